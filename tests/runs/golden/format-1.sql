-- A run log of format 1. Every later release must open it whole, so never edit this file.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE "feedback" (
   "test" INTEGER NOT NULL REFERENCES "tests"("number"),
   "key" TEXT NOT NULL,
   "score" REAL,
   "record" TEXT NOT NULL
);
INSERT INTO "feedback" VALUES(1,'tone',0.5,'{"key":"tone","score":0.5}');
INSERT INTO "feedback" VALUES(1,'pass',1.0,'{"key":"pass","score":1}');
INSERT INTO "feedback" VALUES(2,'tone',0.75,'{"key":"tone","score":0.75,"comment":"curt","evaluator_id":"00000000-0000-4000-8000-000000000022"}');
INSERT INTO "feedback" VALUES(2,'language',NULL,'{"key":"language","value":"fr","span_id":"00000000-0000-4000-8000-000000000021"}');
INSERT INTO "feedback" VALUES(2,'pass',0.0,'{"key":"pass","score":0}');
CREATE TABLE "runs" (
   "id" TEXT PRIMARY KEY NOT NULL,
   "started" REAL NOT NULL,
   "record" TEXT NOT NULL
);
INSERT INTO "runs" VALUES('a0000000-0000-4000-8000-000000000001',1790000000.0,'{"id":"a0000000-0000-4000-8000-000000000001","started":1790000000.0,"ended":1790000009.0,"git":{"commit":"c0ffee0000000000000000000000000000000000","branch":"main","dirty":false}}');
INSERT INTO "runs" VALUES('b0000000-0000-4000-8000-000000000002',1790086400.0,'{"id":"b0000000-0000-4000-8000-000000000002","started":1790086400.0,"ended":1790086409.0,"name":"build-7","prefix":"nightly","metadata":{"team":"search"}}');
CREATE TABLE "spans" (
   "test" INTEGER NOT NULL REFERENCES "tests"("number"),
   "evaluator" INTEGER NOT NULL,
   "record" TEXT NOT NULL
);
INSERT INTO "spans" VALUES(2,0,'{"id":"00000000-0000-4000-8000-000000000021","parent_id":"00000000-0000-4000-8000-000000000020","name":"chat","kind":"llm","started":1790086401.5,"ended":1790086402.0,"inputs":{"messages":[{"role":"user","content":"O\u00f9?"}]},"outputs":{"role":"assistant","content":"L\u00e0"},"events":[{"name":"new_token","time":"2026-09-22T14:13:21.750000+00:00"}],"llm":{"provider":"openai","model":"gpt-4o-mini","input_tokens":12,"output_tokens":3,"cache_read_tokens":4,"cost":0.25,"replayed":true,"key":"5d41402a"}}');
INSERT INTO "spans" VALUES(2,1,'{"id":"00000000-0000-4000-8000-000000000022","parent_id":null,"name":"judge","kind":"llm","started":1790086402.0,"ended":1790086402.5,"llm":{"model":"gpt-4o","input_tokens":50,"cost":null}}');
CREATE TABLE "tests" (
   "number" INTEGER PRIMARY KEY,
   "id" TEXT NOT NULL,
   "run_id" TEXT NOT NULL REFERENCES "runs"("id"),
   "suite" TEXT NOT NULL,
   "node_id" TEXT NOT NULL,
   "outcome" TEXT NOT NULL,
   "size" INTEGER NOT NULL,
   "record" TEXT NOT NULL
);
INSERT INTO "tests" VALUES(1,'00000000-0000-4000-8000-000000000010','a0000000-0000-4000-8000-000000000001','shop','test_shop.py::test_it[é]','passed',265,'{"id":"00000000-0000-4000-8000-000000000010","suite":"shop","node_id":"test_shop.py::test_it[\u00e9]","name":"test_it","outcome":"passed","started":1790000001.0,"ended":1790000003.0,"inputs":{"question":"O\u00f9?"}}');
INSERT INTO "tests" VALUES(2,'00000000-0000-4000-8000-000000000020','b0000000-0000-4000-8000-000000000002','shop','test_shop.py::test_it[é]','failed',1450,'{"id":"00000000-0000-4000-8000-000000000020","suite":"shop","node_id":"test_shop.py::test_it[\u00e9]","name":"test_it","outcome":"failed","started":1790086401.0,"ended":1790086403.0,"repetition":1,"error":"assert 1 == 2","example_id":"00000000-0000-4000-8000-000000000099","inputs":{"question":"O\u00f9?"},"reference_outputs":{"answer":"Ici"},"outputs":{"big":1180591620717411303424},"metadata":{"topic":"places"},"tags":["slow"],"split":["easy"],"experiment_metadata":{"model":"small"},"attachments":{"note":{"mime_type":"text/plain","base64":"aGk="}}}');
INSERT INTO "tests" VALUES(3,'00000000-0000-4000-8000-000000000030','b0000000-0000-4000-8000-000000000002','shop','test_shop.py::test_it[own]','skipped',264,'{"id":"00000000-0000-4000-8000-000000000030","suite":"shop","node_id":"test_shop.py::test_it[own]","name":"test_it","outcome":"skipped","started":1790086404.0,"ended":1790086406.0,"destination":{"api_url":"https://smith.example.com","key_hash":"0123456789abcdef"}}');
CREATE TABLE "uploads" (
   "test" INTEGER NOT NULL REFERENCES "tests"("number"),
   "experiment" TEXT NOT NULL,
   PRIMARY KEY ("test", "experiment")
);
INSERT INTO "uploads" VALUES(1,'00000000-0000-4000-8000-000000000077');
CREATE UNIQUE INDEX "idx_tests_id"
    ON "tests" ("id");
CREATE INDEX "idx_tests_run_id"
    ON "tests" ("run_id");
CREATE INDEX "idx_tests_suite_run_id"
    ON "tests" ("suite", "run_id");
CREATE INDEX "idx_spans_test"
    ON "spans" ("test");
CREATE INDEX "idx_feedback_test"
    ON "feedback" ("test");
COMMIT;
