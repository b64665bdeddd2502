-- Nothing can make this file again, so a later release must open it as it is. Times are epoch milliseconds.

-- One row for each visit, stop, notice, refused fix and rejudging, with all of its records. See spans.py.
-- A shared fence's owner is ''. What goes on ends at 2^61. `stands` is false for what was withdrawn.
CREATE TABLE IF NOT EXISTS spans (
    span INTEGER PRIMARY KEY, kind TEXT, id TEXT, device_id TEXT, person_id TEXT, fence_id TEXT, owner TEXT,
    starts_at INTEGER, ends_at INTEGER, stands INTEGER, changed_at INTEGER, records BLOB
);
CREATE INDEX IF NOT EXISTS spans_start ON spans (kind, starts_at);
CREATE INDEX IF NOT EXISTS spans_end ON spans (kind, ends_at, starts_at);
CREATE INDEX IF NOT EXISTS spans_device ON spans (device_id, kind, starts_at);
CREATE INDEX IF NOT EXISTS spans_fence ON spans (fence_id, owner, starts_at) WHERE fence_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS spans_person ON spans (person_id, kind, starts_at) WHERE person_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS spans_change ON spans (changed_at);

-- Finds a span by a digest of its id, of the id of one of its records, or of a person whom one of them names.
CREATE TABLE IF NOT EXISTS tags (tag INTEGER, span INTEGER, PRIMARY KEY (tag, span)) WITHOUT ROWID;

-- Each value is JSON.
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
