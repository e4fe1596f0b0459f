-- Columns declared JSON_TEXT hold JSON.
CREATE TABLE facts (name TEXT PRIMARY KEY, value JSON_TEXT);
CREATE TABLE files (hash TEXT PRIMARY KEY, content BLOB);
CREATE TABLE harnesses (id TEXT PRIMARY KEY, files JSON_TEXT);
CREATE TABLE requests (key TEXT PRIMARY KEY, body JSON_TEXT);
CREATE TABLE calls (key TEXT PRIMARY KEY, request TEXT, reply JSON_TEXT);
CREATE TABLE spending (
    stage TEXT, role TEXT, calls INTEGER, tokens INTEGER, usd REAL, PRIMARY KEY (stage, role)
);
CREATE TABLE rollouts (
    harness TEXT, task TEXT, repeat INTEGER,
    score REAL, behaviour TEXT, crashed INTEGER, calls INTEGER, tokens INTEGER, paid_tokens INTEGER,
    trace JSON_TEXT,
    PRIMARY KEY (harness, task, repeat)
);
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY, role TEXT, stage TEXT, parent TEXT, request TEXT, weights TEXT,
    unit JSON_TEXT, donors JSON_TEXT, siblings INTEGER,
    reply TEXT, finish_reason TEXT, token_ids JSON_TEXT, tokens INTEGER,
    action TEXT, donor TEXT, child TEXT, diff TEXT, refusal TEXT,
    race JSON_TEXT, panel JSON_TEXT, gain REAL, label REAL, rollout_tokens INTEGER, done INTEGER
);
CREATE INDEX by_child ON decisions (child);
