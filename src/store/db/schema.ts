/** Kept in `PRAGMA user_version`. Raise it, with a migration, for any change that an older reader would misread. */
export const FORMAT_VERSION = 2;

/** Each page costs two system calls, so larger ones make a batch of attempts much cheaper to commit. */
export const PAGE_BYTES = 16 * 1024;

// `salvage/copy-rows.ts` tells the tables by the number and types of their columns.
// A column marked "piece" holds a checksum and then JSON text, or `#` and the name of a blob when the text is large.

export const ATTEMPT_TABLES = `
CREATE TABLE attempts (
  locator INTEGER PRIMARY KEY,
  run_id TEXT NOT NULL,    -- the run that made it, which may have been cleaned away since
  experiment_id TEXT NOT NULL,
  eval_id TEXT NOT NULL,
  attempt INTEGER NOT NULL,
  tags TEXT,
  fingerprint TEXT NOT NULL,
  started_at REAL,         -- null once it has finished, since its result then says so
  restarted_as INTEGER,    -- for a try that was lost: the locator of the attempt that started again
  turn_events INTEGER,     -- how many its journal had as it finished, so that a loss shows
  checksum INTEGER,        -- of the result
  result TEXT,             -- null while it runs, and for good if it was cut off
  outcome TEXT, steps TEXT, logs TEXT, diff TEXT, -- pieces
  instant_turns TEXT       -- piece: the turn events of a brief attempt that was stored all at once
);
CREATE INDEX attempts_by_slot ON attempts (experiment_id, eval_id, attempt, fingerprint);
CREATE INDEX unfinished_attempts ON attempts (run_id) WHERE result IS NULL;

CREATE TABLE journal (
  position INTEGER PRIMARY KEY,
  locator INTEGER NOT NULL,
  type TEXT NOT NULL,
  checksum INTEGER NOT NULL,
  event NOT NULL           -- JSON text, or its zstd bytes when it is large
);
CREATE INDEX journal_by_attempt ON journal (locator, type);
`;

export const SCHEMA = `
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE runs (
  key INTEGER PRIMARY KEY, -- microseconds since the epoch, so that keys are in the order of time
  id TEXT NOT NULL UNIQUE,
  experiment_id TEXT NOT NULL,
  owner TEXT,              -- the process that is writing it, until it is published
  completion TEXT,         -- null until it is published
  completed_at TEXT,
  header TEXT NOT NULL,
  git TEXT,
  summary TEXT,
  evals TEXT NOT NULL      -- piece
);
CREATE INDEX runs_by_experiment ON runs (experiment_id, key);
${ATTEMPT_TABLES}
CREATE TABLE slots (
  run INTEGER NOT NULL,
  eval_id TEXT NOT NULL,
  attempt INTEGER NOT NULL,
  experiment_id TEXT NOT NULL,
  locator INTEGER NOT NULL,
  origin TEXT NOT NULL,
  reason TEXT,
  first INTEGER,           -- where the slot holds a retry: the locator of its first result
  PRIMARY KEY (run, eval_id, attempt)
) WITHOUT ROWID;
CREATE INDEX slots_by_eval ON slots (experiment_id, eval_id, attempt, run);

CREATE TABLE spans (locator INTEGER NOT NULL, spans TEXT NOT NULL); -- piece; one row for each delivery
CREATE INDEX spans_by_attempt ON spans (locator);

CREATE TABLE acceptances (
  locator INTEGER NOT NULL,
  fingerprint TEXT NOT NULL,
  files TEXT NOT NULL,
  accepted_by TEXT NOT NULL,
  accepted_at TEXT NOT NULL,
  PRIMARY KEY (locator, fingerprint)
) WITHOUT ROWID;

CREATE TABLE blobs (hash TEXT PRIMARY KEY, data BLOB NOT NULL); -- zstd
`;
