-- What a trial needs of its worker, as words. Any worker can run a trial of an earlier format.
ALTER TABLE trials ADD needs TEXT NOT NULL DEFAULT '';

DROP INDEX queue;
CREATE INDEX queue ON trials (needs, priority DESC, experiment, number) WHERE state = 1;
