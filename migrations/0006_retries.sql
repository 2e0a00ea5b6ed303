-- Has a row if this database is a copy that no server has used yet. The original may have issued more ids since.
CREATE TABLE unused_copy (marker INTEGER PRIMARY KEY) STRICT;

-- The request that deleted each experiment, so that a retry of it succeeds.
CREATE TABLE deletions (
  experiment INTEGER PRIMARY KEY,
  request_id TEXT NOT NULL
) STRICT;

-- `count` is the number of uploads of the data that no submit has followed yet, and `upload_time` that of the latest.
CREATE TABLE pending_uploads (
  sha256      TEXT PRIMARY KEY REFERENCES data ON DELETE CASCADE,
  count       INTEGER NOT NULL,
  upload_time INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
