-- sagajet's tables for SQLite, version 1.
CREATE TABLE IF NOT EXISTS sagajet_guard (
    id       TEXT PRIMARY KEY,
    revision INTEGER NOT NULL,
    written  INTEGER NOT NULL,
    record   BLOB    NOT NULL
);
CREATE INDEX IF NOT EXISTS sagajet_guard_written ON sagajet_guard (written);
CREATE TABLE IF NOT EXISTS sagajet_outbox (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace TEXT    NOT NULL,
    subject   TEXT    NOT NULL,
    due       INTEGER NOT NULL,
    message   BLOB    NOT NULL
);
CREATE TABLE IF NOT EXISTS sagajet_schema (version INTEGER PRIMARY KEY);
INSERT INTO sagajet_schema (version) VALUES (1) ON CONFLICT DO NOTHING;
