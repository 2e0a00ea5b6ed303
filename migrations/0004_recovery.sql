-- How many attempts were lost or crashed since the trial last got further, and which worker process had the last crash.
ALTER TABLE trials ADD strikes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE trials ADD crashed_on TEXT NOT NULL DEFAULT '';

-- The steps that were done when its training began. Earlier attempts' later steps were taken again. An attempt can now
-- also end as crashed.
ALTER TABLE attempts ADD first_step INTEGER;

-- An experiment in state 0 has been deleted, but for some of its events.
CREATE INDEX deleted ON experiments (id) WHERE state = 0;

-- A log is a few lines among millions of metric points.
CREATE INDEX logs ON events (experiment, sequence) WHERE detail = 6;

CREATE TABLE checkpoints (
  experiment INTEGER NOT NULL,
  trial      INTEGER NOT NULL,
  file       TEXT NOT NULL,
  size_bytes INTEGER NOT NULL,
  sha256     TEXT NOT NULL,
  PRIMARY KEY (experiment, trial),
  FOREIGN KEY (experiment, trial) REFERENCES trials ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

-- What an experiment's trials read: the name of another experiment, or the SHA-256 of data.
CREATE TABLE uses (
  experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
  input      TEXT NOT NULL,
  PRIMARY KEY (experiment, input)
) STRICT, WITHOUT ROWID;

CREATE INDEX users ON uses (input);

CREATE TABLE drained (process TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- Prometheus needs counts that deleting an experiment does not lower.
CREATE TABLE endings (ending TEXT PRIMARY KEY, count INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TRIGGER count_ending AFTER UPDATE OF ending ON attempts BEGIN
  INSERT INTO endings VALUES (new.ending, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;

-- Every file in artifacts/ that a row names.
CREATE VIEW files (file, sha256) AS
  SELECT attempt || '-' || file_name, sha256 FROM artifacts
  UNION ALL SELECT 'data-' || sha256, sha256 FROM data
  UNION ALL SELECT file, sha256 FROM checkpoints;

-- Files whose rows are gone. They are removed after that commit, so that no crash leaves a row without its file.
CREATE TABLE garbage (file TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TRIGGER discard_artifact AFTER DELETE ON artifacts BEGIN
  INSERT OR IGNORE INTO garbage VALUES (old.attempt || '-' || old.file_name);
END;

CREATE TRIGGER discard_data AFTER DELETE ON data BEGIN
  INSERT OR IGNORE INTO garbage VALUES ('data-' || old.sha256);
END;

CREATE TRIGGER discard_checkpoint AFTER DELETE ON checkpoints BEGIN
  INSERT OR IGNORE INTO garbage VALUES (old.file);
END;
