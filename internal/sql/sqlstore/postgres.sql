-- sagajet's tables for PostgreSQL, version 1.
CREATE TABLE IF NOT EXISTS sagajet_guard (
    id       text COLLATE "C" PRIMARY KEY,
    revision bigint NOT NULL,
    written  bigint NOT NULL,
    record   bytea  NOT NULL
);
CREATE INDEX IF NOT EXISTS sagajet_guard_written ON sagajet_guard (written);
CREATE TABLE IF NOT EXISTS sagajet_outbox (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace text   NOT NULL,
    subject   text   NOT NULL,
    due       bigint NOT NULL,
    message   bytea  NOT NULL
);
CREATE TABLE IF NOT EXISTS sagajet_schema (version integer PRIMARY KEY);
INSERT INTO sagajet_schema (version) VALUES (1) ON CONFLICT DO NOTHING;
