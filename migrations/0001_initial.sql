-- BLOB columns hold protobuf messages of discern.v1, and states are the numbers of discern.v1.State:
-- 1 queued, 2 running, 3 succeeded, 4 failed, 5 cancelled. Times are microseconds since 1970.

CREATE TABLE experiments (
  id          INTEGER PRIMARY KEY AUTOINCREMENT,
  request_id  TEXT UNIQUE,
  priority    INTEGER NOT NULL,
  state       INTEGER NOT NULL,
  trial_count INTEGER NOT NULL,
  create_time INTEGER NOT NULL,
  end_time    INTEGER,
  error       TEXT,
  spec        BLOB NOT NULL,
  result      BLOB
) STRICT;

CREATE TABLE trials (
  experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
  number     INTEGER NOT NULL,
  -- The experiment's, here so that one index orders the queue.
  priority   INTEGER NOT NULL,
  state      INTEGER NOT NULL,
  attempts   INTEGER NOT NULL DEFAULT 0,
  error      TEXT,
  parameters BLOB NOT NULL,
  spec       BLOB NOT NULL,
  result     BLOB,
  PRIMARY KEY (experiment, number)
) STRICT;

CREATE INDEX queue ON trials (priority DESC, experiment, number) WHERE state = 1;
CREATE INDEX unfinished_trials ON trials (experiment, number) WHERE state <= 2;

CREATE TABLE attempts (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  experiment INTEGER NOT NULL,
  trial      INTEGER NOT NULL,
  number     INTEGER NOT NULL,
  worker     TEXT NOT NULL,
  -- How many of its reports are stored.
  reports    INTEGER NOT NULL DEFAULT 0,
  -- NULL while it holds its lease, then succeeded, failed, cancelled, released or lost.
  ending     TEXT,
  UNIQUE (experiment, trial, number),
  FOREIGN KEY (experiment, trial) REFERENCES trials ON DELETE CASCADE
) STRICT;

CREATE UNIQUE INDEX open_attempts ON attempts (experiment, trial) WHERE ending IS NULL;

CREATE TABLE events (
  experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
  sequence   INTEGER NOT NULL,
  -- The number of the field that is set in the event's `detail`.
  detail     INTEGER NOT NULL,
  event      BLOB NOT NULL,
  PRIMARY KEY (experiment, sequence)
) STRICT, WITHOUT ROWID;

-- The content is the file artifacts/<attempt>-<file_name> of the state folder.
CREATE TABLE artifacts (
  attempt    INTEGER NOT NULL REFERENCES attempts ON DELETE CASCADE,
  file_name  TEXT NOT NULL,
  size_bytes INTEGER NOT NULL,
  sha256     TEXT NOT NULL,
  PRIMARY KEY (attempt, file_name)
) STRICT, WITHOUT ROWID;
