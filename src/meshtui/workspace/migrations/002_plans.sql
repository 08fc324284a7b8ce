-- Times are seconds since the epoch. Columns that hold JSON say so.

ALTER TABLE proposals ADD COLUMN plan_id TEXT; -- the plan that decided it

CREATE TABLE plans (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    run_id TEXT NOT NULL,
    state TEXT NOT NULL,
    expires_at REAL NOT NULL,
    waiting TEXT NOT NULL, -- JSON: the ids of the proposals that waited when it was asked for
    choices TEXT NOT NULL, -- JSON: the person's skips and edits, by step identity
    step_count INTEGER NOT NULL DEFAULT 0,
    stopped TEXT, -- where and why the rehearsal ended before the run would
    stand_ins TEXT NOT NULL DEFAULT '{}', -- JSON: the step and the path of each marker
    decided_by TEXT,
    spent INTEGER NOT NULL DEFAULT 0, -- how many steps have become proposals
    answers TEXT NOT NULL DEFAULT '{}', -- JSON: the real value of each marker, once it is known
    outcome TEXT -- why it failed or lapsed
);

CREATE INDEX plans_by_run ON plans (run_id);

CREATE INDEX plans_by_state ON plans (state);

CREATE TABLE plan_steps (
    plan_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    step TEXT NOT NULL, -- JSON: what a list shows of it
    edited TEXT, -- JSON
    preview TEXT, -- JSON
    request TEXT NOT NULL, -- JSON, as in proposals
    PRIMARY KEY (plan_id, number)
);

CREATE TABLE previews (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE, -- of the proposal, or of a write that was logged
    run_id TEXT,
    at REAL NOT NULL,
    size INTEGER NOT NULL,
    is_undone INTEGER NOT NULL DEFAULT 0,
    written TEXT, -- JSON: once the write is done, what it left and how to undo it
    preview TEXT NOT NULL -- JSON: what the write replaces
);

CREATE INDEX previews_by_run ON previews (run_id);
