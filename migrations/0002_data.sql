-- What clients have uploaded. The content is the file artifacts/data-<sha256> of the state folder.
CREATE TABLE data (
  sha256     TEXT PRIMARY KEY,
  size_bytes INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
