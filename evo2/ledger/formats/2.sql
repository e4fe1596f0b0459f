ALTER TABLE decisions ADD shown JSON_TEXT DEFAULT '[]';
ALTER TABLE decisions ADD paired INTEGER DEFAULT 1;
ALTER TABLE decisions ADD cost REAL;
ALTER TABLE decisions ADD level REAL;
CREATE INDEX by_parent ON decisions (parent);
CREATE TABLE history (tokens INTEGER, hours REAL, best TEXT, score REAL);
