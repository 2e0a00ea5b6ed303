-- Trials of one priority run in order of turn. Each experiment's first queued trial has one, and the next gets its own
-- when that starts, so experiments alternate however many trials each has. Until then, a trial has the largest.
ALTER TABLE trials ADD turn INTEGER NOT NULL DEFAULT 9223372036854775807;
UPDATE trials SET turn = 0 WHERE (experiment, number) IN
  (SELECT experiment, min(number) FROM trials WHERE state = 1 GROUP BY experiment);

DROP INDEX queue;
CREATE INDEX queue ON trials (needs, priority DESC, turn, experiment, number) WHERE state = 1;

-- `parameters` and `spec` are those of its point of the grid, with no defaults.
CREATE TABLE searches (
  experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
  number     INTEGER NOT NULL,
  -- The time for which some point of it has run, up to `busy_since`. That is NULL while none runs.
  spent      INTEGER NOT NULL DEFAULT 0,
  busy_since INTEGER,
  parameters BLOB NOT NULL,
  spec       BLOB NOT NULL,
  PRIMARY KEY (experiment, number)
) STRICT;

-- The trials that belong to a search. Each step of it reads them all, so they stand apart from their specs and results.
CREATE TABLE points (
  experiment INTEGER NOT NULL,
  trial      INTEGER NOT NULL,
  search     INTEGER NOT NULL,
  -- That of `point`.
  outcome    INTEGER NOT NULL,
  point      BLOB NOT NULL,
  PRIMARY KEY (experiment, trial),
  FOREIGN KEY (experiment, trial) REFERENCES trials ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

CREATE INDEX points_of_search ON points (experiment, search, trial);
