-- Times are seconds since the epoch. Columns that hold JSON say so.

CREATE TABLE meta (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE tool_lists (
    server TEXT PRIMARY KEY,
    launch_digest TEXT NOT NULL,
    dies_on_probe INTEGER NOT NULL,
    tools TEXT NOT NULL -- JSON
);

CREATE TABLE seen_tools (
    server TEXT NOT NULL,
    tool TEXT NOT NULL,
    accepted TEXT NOT NULL, -- JSON: the definition as first seen, or as last accepted
    changed INTEGER NOT NULL,
    was_write INTEGER NOT NULL, -- it has lacked readOnlyHint at some time since then
    PRIMARY KEY (server, tool)
);

CREATE TABLE observed_shapes (
    server TEXT NOT NULL,
    tool TEXT NOT NULL,
    tool_digest TEXT NOT NULL,
    samples INTEGER NOT NULL,
    shape TEXT NOT NULL, -- JSON Schema
    PRIMARY KEY (server, tool)
);

CREATE TABLE runs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    status TEXT NOT NULL,
    owner TEXT NOT NULL,
    started_at REAL NOT NULL,
    ended_at REAL,
    cancel_requested INTEGER NOT NULL DEFAULT 0,
    secret INTEGER NOT NULL DEFAULT 0,
    agent TEXT, -- NULL for a person
    title TEXT NOT NULL,
    call_count INTEGER NOT NULL,
    request TEXT NOT NULL, -- JSON: the code, and the limits that it keeps
    progress BLOB NOT NULL -- JSON: calls, output, result and error
);

CREATE INDEX open_runs ON runs (status) WHERE ended_at IS NULL;

CREATE TABLE snapshots (
    run_id TEXT PRIMARY KEY,
    context TEXT NOT NULL, -- JSON: what the sandbox's dump does not hold
    dump BLOB NOT NULL
);

CREATE TABLE proposals (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    state TEXT NOT NULL,
    run_id TEXT, -- NULL for a note
    agent TEXT NOT NULL,
    server TEXT NOT NULL,
    tool TEXT NOT NULL,
    created_at REAL NOT NULL,
    expires_at REAL NOT NULL,
    decided_at REAL,
    decided_by TEXT,
    outcome TEXT,
    delivered INTEGER NOT NULL DEFAULT 0, -- its run has acted on the decision
    edited TEXT, -- JSON: the arguments that a person put in place of the agent's
    request TEXT NOT NULL -- JSON: the arguments, and all that the proposal is bound to
);

CREATE INDEX proposals_by_state ON proposals (state, expires_at);

CREATE INDEX proposals_by_run ON proposals (run_id);

CREATE TABLE audit (
    number INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    actor TEXT NOT NULL,
    event TEXT NOT NULL,
    server TEXT,
    tool TEXT,
    run_id TEXT,
    proposal_id TEXT,
    detail TEXT NOT NULL -- JSON
);

CREATE TABLE note_versions (
    number INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    server TEXT NOT NULL,
    pattern TEXT NOT NULL,
    author TEXT NOT NULL,
    markdown TEXT NOT NULL -- empty where the note was deleted
);

CREATE INDEX note_versions_by_target ON note_versions (server, pattern);
