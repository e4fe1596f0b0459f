-- A finished search against the scripted endpoint, as evo2 0.1.0 stored it.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE calls (key TEXT PRIMARY KEY, request TEXT, reply JSON_TEXT);
INSERT INTO "calls" VALUES('888eabf8834e865b09d76e998566cd0a','cfd9503d2544aeb1dd9cf3dad1645921','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('3b0b8e05704caf8c88a43fdef2a89663','e2dbe549a35cbe03e085196bdb1a4227','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('3d5949c803cb3cc49f2aa273940a578e','63d8675e29d7b6050e08bb2c62d5ae9e','{"message": {"role": "assistant", "content": "harness.py\n<<<<<<< SEARCH\nLEVEL = 1\n=======\nLEVEL = 3\n>>>>>>> REPLACE\n"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('846f5d1c4c254943c661e519c1cb861c','f21515de4c2501af3a1574c93e479bbb','{"message": {"role": "assistant", "content": "key-10"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('67636283667d0c6c7559f92adc5ac672','19bc09f3e4b6638e3a3d9b31d9265d86','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('a5331a00da8afb14256b2116b5969673','08530362264d8dcad25f3671b44a8a3a','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('e386773962fd3db3eb6638abf86c52e4','13f860efd169c97a761b823782272975','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('eefae0f8316ed9bf72848523120e90a7','eebb18ea2a528c730b1d68fb41f045a0','{"message": {"role": "assistant", "content": "key-4"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('23f6dc261e8a5935d62ff0c3f32ec432','54de1c23e7b49a576db87637cc52d7ed','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('4a33ac62a78c171a0b7a9e5c9c25dcc4','77580c25020288f1829d1bf306953e78','{"message": {"role": "assistant", "content": "key-4"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('c765526878f813466c1a6be79aa3164f','0dbedce9663c7640084d91c96da05814','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('0932981510931ed146449f4b751c2860','c529da82cf61621c69b71dfbe1161920','{"message": {"role": "assistant", "content": "key-2"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('3621df19527caed9c4096bb7295b39cd','ce1b4772934db11cb6347f48bd6709ac','{"message": {"role": "assistant", "content": "key-9"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('6967021509f4ace66d421a77b405950f','2eed21147d29a60dfc142b95b6f9237d','{"message": {"role": "assistant", "content": "key-0"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('e25735e4cd33bfca2b6e1cb7fc2e92d8','b67c56ec9f71a9ac5d8e18a4803a7ca0','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('5d5b26bf010664172750fd994ca298b1','05131c4c74eb72db1405946eb406983d','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('6d1a59ae103fd383b904515719398053','f77f8e8db6b515e16e35de3bff3fa439','{"message": {"role": "assistant", "content": "key-0"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('3e529197a776130b2761ee4da17d253b','c4125bd14aa34ba9c52008406ee26a8b','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('08af44fdea908588a16f110392f7b9a0','3e310749f1843836f08d80a6ab29e2c4','{"message": {"role": "assistant", "content": "key-6"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('8ab1616a30ab724ee391d300f574f0c0','61dc52d70da0f2bf06a529084897ed0d','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('8523542e1bb762c36d8b2f0b77281560','666c7b4261d60262d7a5d146bdb034a3','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('2249a341bc4f60a272288579c864f031','3f510d91c75ca4ff270ad4d364657ff3','{"message": {"role": "assistant", "content": "key-5"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('8291bb7a12846d8c3bce5174d4f2592e','467e56132c3fcca0007fc2d74fe850a1','{"message": {"role": "assistant", "content": "key-1"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('c348c555b47a8299b23231cfb8c6a772','c529da82cf61621c69b71dfbe1161920','{"message": {"role": "assistant", "content": "key-2"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('90d0f396d6c80119acac913fa758f9c6','0dbedce9663c7640084d91c96da05814','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('cc901931114fbdf78735f302b2ed3676','54de1c23e7b49a576db87637cc52d7ed','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('416a60a14ae40b4405cd9535dd4aae98','13f860efd169c97a761b823782272975','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('0ba76edcfd7432895c7a74e12d91e5ff','f77f8e8db6b515e16e35de3bff3fa439','{"message": {"role": "assistant", "content": "key-0"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('f2282680cb599701ad20062dc3935905','3f510d91c75ca4ff270ad4d364657ff3','{"message": {"role": "assistant", "content": "key-5"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('4a04497ae880cc82b4434cbdd9defd3e','2eed21147d29a60dfc142b95b6f9237d','{"message": {"role": "assistant", "content": "key-0"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('81e980c0920ca9bee49f43eeda318147','61dc52d70da0f2bf06a529084897ed0d','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('bfff4c5ba0a47106c327a55b8d0852ff','77580c25020288f1829d1bf306953e78','{"message": {"role": "assistant", "content": "key-4"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('af627a0394fcb5c160c342d9cc52fd16','3e310749f1843836f08d80a6ab29e2c4','{"message": {"role": "assistant", "content": "key-6"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('0247e64e874a34e3de54474932faa366','eebb18ea2a528c730b1d68fb41f045a0','{"message": {"role": "assistant", "content": "key-4"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('ae6a37c47bde9fd4b295ce29d2526527','05131c4c74eb72db1405946eb406983d','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('9b844675b3f1b6837b5126f21669ea2d','f21515de4c2501af3a1574c93e479bbb','{"message": {"role": "assistant", "content": "key-10"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('ba78a035e5468235d3f70c72ca3fd83b','c4125bd14aa34ba9c52008406ee26a8b','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('f55cf9c798e19a4c8d691073bffc1df7','cfd9503d2544aeb1dd9cf3dad1645921','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('ef618cf5d2ca55225bee5e91ced6c8c6','b67c56ec9f71a9ac5d8e18a4803a7ca0','{"message": {"role": "assistant", "content": "no idea"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('974dcec4b472026a6b58f0369f1da0b0','e1b106711da85121cf7e3df3be50931a','{"message": {"role": "assistant", "content": "key-8"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
INSERT INTO "calls" VALUES('bc9bd960ad1d3a5bc7c86f655e25290b','019f92eac3778fb6fd822a73864d8cea','{"message": {"role": "assistant", "content": "key-8"}, "finish_reason": "stop", "prompt_tokens": 7, "completion_tokens": 3, "token_ids": null}');
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY, role TEXT, stage TEXT, parent TEXT, request TEXT, weights TEXT,
    unit JSON_TEXT, donors JSON_TEXT, siblings INTEGER,
    reply TEXT, finish_reason TEXT, token_ids JSON_TEXT, tokens INTEGER,
    action TEXT, donor TEXT, child TEXT, diff TEXT, refusal TEXT,
    race JSON_TEXT, panel JSON_TEXT, gain REAL, label REAL, rollout_tokens INTEGER, done INTEGER
);
INSERT INTO "decisions" VALUES(1,'proposer','search 1','02f12a8977cc','63d8675e29d7b6050e08bb2c62d5ae9e','evolver','null','[]',1,'harness.py
<<<<<<< SEARCH
LEVEL = 1
=======
LEVEL = 3
>>>>>>> REPLACE
','stop','null',10,'edit',NULL,'eb1c14ffd389','--- a/harness.py
+++ b/harness.py
@@ -1,3 +1,3 @@
-LEVEL = 1
+LEVEL = 3
 NOTE = "a"
 ','','[["t10", 0, 0.0, 1.0], ["t11", 0, 0.0, 0.0], ["t9", 0, 0.0, 1.0], ["t2", 0, 0.0, 1.0], ["t7", 0, 0.0, 0.0], ["t4", 0, 1.0, 1.0], ["t0", 0, 1.0, 1.0], ["t3", 0, 0.0, 0.0], ["t6", 0, 0.0, 1.0]]','[["t5", 0, 0.0, 1.0], ["t1", 0, 0.0, 1.0]]',5.45454545454545414173e-01,1.0,110,1);
CREATE TABLE facts (name TEXT PRIMARY KEY, value JSON_TEXT);
INSERT INTO "facts" VALUES('identity','{"tasks": "0a6dc6557ec2c1c44cab20928cac55fc", "executor": ["executor", {}], "limits": {"seconds": 300, "calls": 100, "tokens": 1000000, "memory": 2048, "disk": 256, "output": 8, "processes": 128}, "grader": "5d6614be0f31bfd29df0083e11cf696b", "harness": "02f12a8977cc"}');
INSERT INTO "facts" VALUES('recipe','{"harness": "/project/harness", "tasks": {"format": "table", "path": "/project/tasks.jsonl", "grader": "exact", "description": "", "test": 0.3, "per_group": null, "categories": [1, 2, 3, 4], "conversations": 80, "seed": 0}, "executor": {"model": "executor", "base_url": "http://127.0.0.1:45017/v1", "api_key_env": null, "adapter": null, "options": {}, "prefill": null, "price": null, "timeout": 600.0, "patience": 600.0}, "evolver": {"model": "evolver", "base_url": "http://127.0.0.1:45017/v1", "api_key_env": null, "adapter": null, "options": {}, "prefill": null, "price": null, "timeout": 600.0, "patience": 600.0, "kind": "model", "edits": null, "context": null, "max_tokens": null, "traces": 4}, "search": {"policy": "evo2", "reflect": false, "concurrency": 8, "seed": 0, "siblings": 1, "race": 64, "panel": 2}, "limits": {"seconds": 300.0, "calls": 100, "tokens": 1000000, "memory": 2048, "disk": 256, "output": 8, "processes": 128}, "workers": {"kind": "local"}, "budget": {"tokens": null, "usd": null, "hours": null, "proposals": 1}, "train": {"rounds": 1, "rank": 16, "gradient_checkpointing": true, "sft": {"examples": 2000, "epochs": 2, "batch": 4, "learning_rate": 0.0001}, "grpo": {"steps": 50, "group": 8, "learning_rate": 2e-05}}}');
INSERT INTO "facts" VALUES('seed','"02f12a8977cc"');
INSERT INTO "facts" VALUES('synthetic','false');
INSERT INTO "facts" VALUES('sealed','true');
INSERT INTO "facts" VALUES('searched','["0624d86d93d8f3d5a6f9ddc2be8491ae", "0fd79e0cc280c7c2e57c20734a78e18e", "4dc4f67d548b6d1201b7cb4474739fdb", "630b25d22cd3029d0c8940d1baeb8065", "6bef27b60cf00774f241b7c716ef742a", "80d01427f86823e081193802246c0ebd", "8a26f665785f7391972e771acd6119b7", "8c6cd9f28c5f572e3c8d6957faecb0e4", "d3ee56cfa1af587c0cbfd6de67727e6b", "e3f3f2ca8fc70d1a1f0d61f2ae89d16f", "ff5772da3599cde1ca44da77c097e9c9"]');
INSERT INTO "facts" VALUES('plan','{"stages": ["search 1", "confirm", "test"], "budget": {"tokens": null, "usd": null, "hours": null, "proposals": 1}}');
INSERT INTO "facts" VALUES('hours_per_rollout','3.0268916666689924e-05');
INSERT INTO "facts" VALUES('proposals','1');
INSERT INTO "facts" VALUES('evolver evolver answered','"63d8675e29d7b6050e08bb2c62d5ae9e"');
INSERT INTO "facts" VALUES('best','{"id": "eb1c14ffd389", "score": 0.2566762998648088, "gain": 0.07485811804662693}');
INSERT INTO "facts" VALUES('stage','"test"');
INSERT INTO "facts" VALUES('openings','["eb1c14ffd389"]');
INSERT INTO "facts" VALUES('executor executor answered','"019f92eac3778fb6fd822a73864d8cea"');
INSERT INTO "facts" VALUES('test','{"harness": "eb1c14ffd389", "gain": 0.0, "interval": [-1, 1.0], "significant": false, "by_group": false, "n": 1, "planned": 1, "groups": 1, "seed": 1.0, "seed_tokens": 10.0, "seed_calls": 1.0, "best": 1.0, "best_tokens": 10.0, "best_calls": 1.0, "openings": 1}');
INSERT INTO "facts" VALUES('stages','{"search 1": {"note": "1 decisions, 1 usable", "adapter": null}, "confirm": {"note": "the winner is eb1c14ffd389", "adapter": null}, "test": {"note": "1 of 1 tasks", "adapter": null}}');
INSERT INTO "facts" VALUES('hours','0.0008505015486110147');
CREATE TABLE files (hash TEXT PRIMARY KEY, content BLOB);
INSERT INTO "files" VALUES('b5675f8660283657027f18a190b95ce7658580b35c566f676800fb309a6ff45d',X'4C4556454C203D20310A4E4F5445203D202261220A0A0A64656620736F6C7665287461736B2C206D6F64656C293A0A2020202072657475726E206D6F64656C2866226C6576656C207B4C4556454C7D3A207B7461736B2E696E7075747D22290A');
INSERT INTO "files" VALUES('2012c8d304fcc2ffda2d5aa9407711ede0211acc28a61482f2075e1a73500127',X'4C4556454C203D20330A4E4F5445203D202261220A0A0A64656620736F6C7665287461736B2C206D6F64656C293A0A2020202072657475726E206D6F64656C2866226C6576656C207B4C4556454C7D3A207B7461736B2E696E7075747D22290A');
CREATE TABLE harnesses (id TEXT PRIMARY KEY, files JSON_TEXT);
INSERT INTO "harnesses" VALUES('02f12a8977cc','{"harness.py": "b5675f8660283657027f18a190b95ce7658580b35c566f676800fb309a6ff45d"}');
INSERT INTO "harnesses" VALUES('eb1c14ffd389','{"harness.py": "2012c8d304fcc2ffda2d5aa9407711ede0211acc28a61482f2075e1a73500127"}');
CREATE TABLE requests (key TEXT PRIMARY KEY, body JSON_TEXT);
INSERT INTO "requests" VALUES('cfd9503d2544aeb1dd9cf3dad1645921','{"messages": [{"role": "user", "content": "level 1: task 10"}]}');
INSERT INTO "requests" VALUES('e2dbe549a35cbe03e085196bdb1a4227','{"messages": [{"role": "user", "content": "level 1: task 11"}]}');
INSERT INTO "requests" VALUES('63d8675e29d7b6050e08bb2c62d5ae9e','{"messages": [{"role": "user", "content": "You improve a harness: the Python code around a frozen language model. Each edit is run on real tasks and compared with the version before it. Aim for the highest score on tasks that you have not seen.\n\n# Tasks\nThe answer must equal the expected text exactly.\n\n# Harness API\nharness.py defines `solve(task, model)`, which returns the answer as text.\n- `task.input` is the task''s text, and `task.context` its data, if any.\n- `task.run(command)` runs a shell command and returns its output, which has a `.returncode`.\n- `model(text_or_messages, **options)` returns the reply''s text. Options include max_tokens, temperature and stop.\n- `model.chat(messages, tools=...)` returns the whole message, with its tool calls.\nOnly the standard library is there, and no network. A task may take 100 model calls, 1000000 tokens and 300 seconds. A crash scores 0.\n\n# How to edit\nPut the file''s name on a line of its own, then the lines to replace. They must occur exactly once.\n\nFILE\n<<<<<<< SEARCH\nold lines\n=======\nnew lines\n>>>>>>> REPLACE\n\nSeveral blocks are applied together. A fenced code block under a file''s name creates or replaces that file or, if it holds one top-level function or constant and nothing else, replaces only that.\n\n# The harness\nharness.py\n```python\nLEVEL = 1\nNOTE = \"a\"\n\n\ndef solve(task, model):\n    return model(f\"level {LEVEL}: {task.input}\")\n```\n\n# Traces\n## Trace 1\nInput: task 11\nScore: 0.00\nSent to the model: level 1: task 11\nReply: no idea\nReturned: no idea\nGrader: expected: key-11\n\n## Trace 2\nInput: task 10\nScore: 0.00\nSent to the model: level 1: task 10\nReply: no idea\nReturned: no idea\nGrader: expected: key-10\n\n# Your job: propose\nSay in a sentence or two why tasks fail and what would help. Then write one edit that does it."}]}');
INSERT INTO "requests" VALUES('f21515de4c2501af3a1574c93e479bbb','{"messages": [{"role": "user", "content": "level 3: task 10"}]}');
INSERT INTO "requests" VALUES('19bc09f3e4b6638e3a3d9b31d9265d86','{"messages": [{"role": "user", "content": "level 3: task 11"}]}');
INSERT INTO "requests" VALUES('08530362264d8dcad25f3671b44a8a3a','{"messages": [{"role": "user", "content": "level 1: task 9"}]}');
INSERT INTO "requests" VALUES('13f860efd169c97a761b823782272975','{"messages": [{"role": "user", "content": "level 1: task 2"}]}');
INSERT INTO "requests" VALUES('eebb18ea2a528c730b1d68fb41f045a0','{"messages": [{"role": "user", "content": "level 1: task 4"}]}');
INSERT INTO "requests" VALUES('54de1c23e7b49a576db87637cc52d7ed','{"messages": [{"role": "user", "content": "level 1: task 7"}]}');
INSERT INTO "requests" VALUES('77580c25020288f1829d1bf306953e78','{"messages": [{"role": "user", "content": "level 3: task 4"}]}');
INSERT INTO "requests" VALUES('0dbedce9663c7640084d91c96da05814','{"messages": [{"role": "user", "content": "level 3: task 7"}]}');
INSERT INTO "requests" VALUES('c529da82cf61621c69b71dfbe1161920','{"messages": [{"role": "user", "content": "level 3: task 2"}]}');
INSERT INTO "requests" VALUES('ce1b4772934db11cb6347f48bd6709ac','{"messages": [{"role": "user", "content": "level 3: task 9"}]}');
INSERT INTO "requests" VALUES('2eed21147d29a60dfc142b95b6f9237d','{"messages": [{"role": "user", "content": "level 1: task 0"}]}');
INSERT INTO "requests" VALUES('b67c56ec9f71a9ac5d8e18a4803a7ca0','{"messages": [{"role": "user", "content": "level 1: task 3"}]}');
INSERT INTO "requests" VALUES('05131c4c74eb72db1405946eb406983d','{"messages": [{"role": "user", "content": "level 1: task 6"}]}');
INSERT INTO "requests" VALUES('f77f8e8db6b515e16e35de3bff3fa439','{"messages": [{"role": "user", "content": "level 3: task 0"}]}');
INSERT INTO "requests" VALUES('c4125bd14aa34ba9c52008406ee26a8b','{"messages": [{"role": "user", "content": "level 3: task 3"}]}');
INSERT INTO "requests" VALUES('3e310749f1843836f08d80a6ab29e2c4','{"messages": [{"role": "user", "content": "level 3: task 6"}]}');
INSERT INTO "requests" VALUES('61dc52d70da0f2bf06a529084897ed0d','{"messages": [{"role": "user", "content": "level 1: task 5"}]}');
INSERT INTO "requests" VALUES('666c7b4261d60262d7a5d146bdb034a3','{"messages": [{"role": "user", "content": "level 1: task 1"}]}');
INSERT INTO "requests" VALUES('3f510d91c75ca4ff270ad4d364657ff3','{"messages": [{"role": "user", "content": "level 3: task 5"}]}');
INSERT INTO "requests" VALUES('467e56132c3fcca0007fc2d74fe850a1','{"messages": [{"role": "user", "content": "level 3: task 1"}]}');
INSERT INTO "requests" VALUES('e1b106711da85121cf7e3df3be50931a','{"messages": [{"role": "user", "content": "level 1: task 8"}]}');
INSERT INTO "requests" VALUES('019f92eac3778fb6fd822a73864d8cea','{"messages": [{"role": "user", "content": "level 3: task 8"}]}');
CREATE TABLE rollouts (
    harness TEXT, task TEXT, repeat INTEGER,
    score REAL, behaviour TEXT, crashed INTEGER, calls INTEGER, tokens INTEGER, paid_tokens INTEGER,
    trace JSON_TEXT,
    PRIMARY KEY (harness, task, repeat)
);
INSERT INTO "rollouts" VALUES('02f12a8977cc','t10',0,0.0,'a445847ac60f5b91d1102fa3ea9d8fde',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-10", "log": "", "calls": [{"request": "cfd9503d2544aeb1dd9cf3dad1645921", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t11',0,0.0,'92a9d02ac4e488fc93ab56a83545827a',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-11", "log": "", "calls": [{"request": "e2dbe549a35cbe03e085196bdb1a4227", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t11',0,0.0,'5c8c9006f0a83aabc8902fcba43458b8',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-11", "log": "", "calls": [{"request": "19bc09f3e4b6638e3a3d9b31d9265d86", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t10',0,1.0,'2d3c62f3bdf7d6b93bc343a672004cf8',0,1,10,10,'{"answer": "key-10", "error": "", "feedback": "expected: key-10", "log": "", "calls": [{"request": "f21515de4c2501af3a1574c93e479bbb", "message": {"role": "assistant", "content": "key-10"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t7',0,0.0,'a428e27b23469bde9c970c291e48fe0d',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-7", "log": "", "calls": [{"request": "54de1c23e7b49a576db87637cc52d7ed", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t4',0,1.0,'df4d33a157b600191acf6bc70d86e8ef',0,1,10,10,'{"answer": "key-4", "error": "", "feedback": "expected: key-4", "log": "", "calls": [{"request": "eebb18ea2a528c730b1d68fb41f045a0", "message": {"role": "assistant", "content": "key-4"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t2',0,0.0,'e2ff69b77cd0a556a37a6e888634a6a8',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-2", "log": "", "calls": [{"request": "13f860efd169c97a761b823782272975", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t9',0,0.0,'6644962cccb3ff1fb883cb8b0bce3b09',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-9", "log": "", "calls": [{"request": "08530362264d8dcad25f3671b44a8a3a", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t2',0,1.0,'e1419b76948451a5345096062f845562',0,1,10,10,'{"answer": "key-2", "error": "", "feedback": "expected: key-2", "log": "", "calls": [{"request": "c529da82cf61621c69b71dfbe1161920", "message": {"role": "assistant", "content": "key-2"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t4',0,1.0,'76ec7094ddb37dfb0ca99a0205232a6b',0,1,10,10,'{"answer": "key-4", "error": "", "feedback": "expected: key-4", "log": "", "calls": [{"request": "77580c25020288f1829d1bf306953e78", "message": {"role": "assistant", "content": "key-4"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t7',0,0.0,'e4de9481ab6c1cf1236191b38f5e4fc5',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-7", "log": "", "calls": [{"request": "0dbedce9663c7640084d91c96da05814", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t9',0,1.0,'a4f12e25eb87a2c05729931b53629e04',0,1,10,10,'{"answer": "key-9", "error": "", "feedback": "expected: key-9", "log": "", "calls": [{"request": "ce1b4772934db11cb6347f48bd6709ac", "message": {"role": "assistant", "content": "key-9"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t3',0,0.0,'079b1e13331e3ff3749451f5da95573b',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-3", "log": "", "calls": [{"request": "b67c56ec9f71a9ac5d8e18a4803a7ca0", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t0',0,1.0,'ae4e6ac75d7b8b934af39bb0429e6af4',0,1,10,10,'{"answer": "key-0", "error": "", "feedback": "expected: key-0", "log": "", "calls": [{"request": "2eed21147d29a60dfc142b95b6f9237d", "message": {"role": "assistant", "content": "key-0"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t6',0,0.0,'279087bce0de7375c57c47def6610e72',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-6", "log": "", "calls": [{"request": "05131c4c74eb72db1405946eb406983d", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t3',0,0.0,'7d91b904bfacbc8cbc9065f69b288c84',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-3", "log": "", "calls": [{"request": "c4125bd14aa34ba9c52008406ee26a8b", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t0',0,1.0,'315b46c444b12b4db74fa3b07b25105c',0,1,10,10,'{"answer": "key-0", "error": "", "feedback": "expected: key-0", "log": "", "calls": [{"request": "f77f8e8db6b515e16e35de3bff3fa439", "message": {"role": "assistant", "content": "key-0"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t6',0,1.0,'328cf9d057326ffe79574313b9c747ea',0,1,10,10,'{"answer": "key-6", "error": "", "feedback": "expected: key-6", "log": "", "calls": [{"request": "3e310749f1843836f08d80a6ab29e2c4", "message": {"role": "assistant", "content": "key-6"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t5',0,0.0,'90d29ca81bd11458f0bd513592f8fd82',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-5", "log": "", "calls": [{"request": "61dc52d70da0f2bf06a529084897ed0d", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t1',0,0.0,'b5ddb81214275162838c5a1278f57829',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-1", "log": "", "calls": [{"request": "666c7b4261d60262d7a5d146bdb034a3", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t5',0,1.0,'f22e20bc2d489bc84b7978bd7f116e9b',0,1,10,10,'{"answer": "key-5", "error": "", "feedback": "expected: key-5", "log": "", "calls": [{"request": "3f510d91c75ca4ff270ad4d364657ff3", "message": {"role": "assistant", "content": "key-5"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t1',0,1.0,'253297ca3593c18316eaf1df17c33065',0,1,10,10,'{"answer": "key-1", "error": "", "feedback": "expected: key-1", "log": "", "calls": [{"request": "467e56132c3fcca0007fc2d74fe850a1", "message": {"role": "assistant", "content": "key-1"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t7',-2,0.0,'e4de9481ab6c1cf1236191b38f5e4fc5',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-7", "log": "", "calls": [{"request": "0dbedce9663c7640084d91c96da05814", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t2',-2,1.0,'e1419b76948451a5345096062f845562',0,1,10,10,'{"answer": "key-2", "error": "", "feedback": "expected: key-2", "log": "", "calls": [{"request": "c529da82cf61621c69b71dfbe1161920", "message": {"role": "assistant", "content": "key-2"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t7',-2,0.0,'a428e27b23469bde9c970c291e48fe0d',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-7", "log": "", "calls": [{"request": "54de1c23e7b49a576db87637cc52d7ed", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t2',-2,0.0,'e2ff69b77cd0a556a37a6e888634a6a8',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-2", "log": "", "calls": [{"request": "13f860efd169c97a761b823782272975", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t0',-2,1.0,'315b46c444b12b4db74fa3b07b25105c',0,1,10,10,'{"answer": "key-0", "error": "", "feedback": "expected: key-0", "log": "", "calls": [{"request": "f77f8e8db6b515e16e35de3bff3fa439", "message": {"role": "assistant", "content": "key-0"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t5',-2,1.0,'f22e20bc2d489bc84b7978bd7f116e9b',0,1,10,10,'{"answer": "key-5", "error": "", "feedback": "expected: key-5", "log": "", "calls": [{"request": "3f510d91c75ca4ff270ad4d364657ff3", "message": {"role": "assistant", "content": "key-5"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t5',-2,0.0,'90d29ca81bd11458f0bd513592f8fd82',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-5", "log": "", "calls": [{"request": "61dc52d70da0f2bf06a529084897ed0d", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t0',-2,1.0,'ae4e6ac75d7b8b934af39bb0429e6af4',0,1,10,10,'{"answer": "key-0", "error": "", "feedback": "expected: key-0", "log": "", "calls": [{"request": "2eed21147d29a60dfc142b95b6f9237d", "message": {"role": "assistant", "content": "key-0"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t4',-2,1.0,'76ec7094ddb37dfb0ca99a0205232a6b',0,1,10,10,'{"answer": "key-4", "error": "", "feedback": "expected: key-4", "log": "", "calls": [{"request": "77580c25020288f1829d1bf306953e78", "message": {"role": "assistant", "content": "key-4"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t6',-2,1.0,'328cf9d057326ffe79574313b9c747ea',0,1,10,10,'{"answer": "key-6", "error": "", "feedback": "expected: key-6", "log": "", "calls": [{"request": "3e310749f1843836f08d80a6ab29e2c4", "message": {"role": "assistant", "content": "key-6"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t4',-2,1.0,'df4d33a157b600191acf6bc70d86e8ef',0,1,10,10,'{"answer": "key-4", "error": "", "feedback": "expected: key-4", "log": "", "calls": [{"request": "eebb18ea2a528c730b1d68fb41f045a0", "message": {"role": "assistant", "content": "key-4"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t6',-2,0.0,'279087bce0de7375c57c47def6610e72',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-6", "log": "", "calls": [{"request": "05131c4c74eb72db1405946eb406983d", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t3',-2,0.0,'7d91b904bfacbc8cbc9065f69b288c84',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-3", "log": "", "calls": [{"request": "c4125bd14aa34ba9c52008406ee26a8b", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t10',-2,1.0,'2d3c62f3bdf7d6b93bc343a672004cf8',0,1,10,10,'{"answer": "key-10", "error": "", "feedback": "expected: key-10", "log": "", "calls": [{"request": "f21515de4c2501af3a1574c93e479bbb", "message": {"role": "assistant", "content": "key-10"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t10',-2,0.0,'a445847ac60f5b91d1102fa3ea9d8fde',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-10", "log": "", "calls": [{"request": "cfd9503d2544aeb1dd9cf3dad1645921", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t3',-2,0.0,'079b1e13331e3ff3749451f5da95573b',0,1,10,10,'{"answer": "no idea", "error": "", "feedback": "expected: key-3", "log": "", "calls": [{"request": "b67c56ec9f71a9ac5d8e18a4803a7ca0", "message": {"role": "assistant", "content": "no idea"}}]}');
INSERT INTO "rollouts" VALUES('02f12a8977cc','t8',0,1.0,'87d6e22f1a592d952e3b83c6a8bb509d',0,1,10,10,'{"answer": "key-8", "error": "", "feedback": "expected: key-8", "log": "", "calls": [{"request": "e1b106711da85121cf7e3df3be50931a", "message": {"role": "assistant", "content": "key-8"}}]}');
INSERT INTO "rollouts" VALUES('eb1c14ffd389','t8',0,1.0,'e018bf021bdf6f71f080905628c78c47',0,1,10,10,'{"answer": "key-8", "error": "", "feedback": "expected: key-8", "log": "", "calls": [{"request": "019f92eac3778fb6fd822a73864d8cea", "message": {"role": "assistant", "content": "key-8"}}]}');
CREATE TABLE spending (
    stage TEXT, role TEXT, calls INTEGER, tokens INTEGER, usd REAL, PRIMARY KEY (stage, role)
);
INSERT INTO "spending" VALUES('search 1','executor',22,220,0.0);
INSERT INTO "spending" VALUES('search 1','evolver',1,10,0.0);
INSERT INTO "spending" VALUES('confirm','executor',16,160,0.0);
INSERT INTO "spending" VALUES('test','executor',2,20,0.0);
CREATE INDEX by_child ON decisions (child);
COMMIT;
