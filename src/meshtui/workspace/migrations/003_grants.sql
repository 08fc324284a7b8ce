-- Times are seconds since the epoch. Columns that hold JSON say so.

CREATE TABLE grants (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    server TEXT NOT NULL,
    tool TEXT NOT NULL,
    conditions TEXT NOT NULL, -- JSON, as a rule's `when`
    folders TEXT NOT NULL, -- JSON: where each `under` led when it was given
    binding TEXT NOT NULL, -- a digest of the tool's definition, the launch settings and the workspace's path
    created_at REAL NOT NULL,
    expires_at REAL,
    max_calls INTEGER,
    run_id TEXT,
    used INTEGER NOT NULL DEFAULT 0,
    covered TEXT NOT NULL DEFAULT '[]', -- JSON: the targets of its latest calls, oldest first
    is_revoked INTEGER NOT NULL DEFAULT 0
);

CREATE INDEX grants_by_tool ON grants (server, tool);
