CREATE TABLE vectors (
    key TEXT PRIMARY KEY,
    vector BLOB NOT NULL
);

CREATE TABLE searches (
    number INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    -- Null for the person.
    agent TEXT,
    query TEXT NOT NULL,
    confidence TEXT NOT NULL,
    -- JSON: the tools that were returned, best first.
    returned TEXT NOT NULL,
    -- JSON: the best tools and their scores before any hint, which is what a hint is fitted to.
    candidates TEXT NOT NULL
);

CREATE INDEX searches_by_time ON searches (at);

CREATE TABLE steps (
    number INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    agent TEXT,
    action TEXT NOT NULL CHECK (action IN ('described', 'called')),
    tool TEXT NOT NULL
);

CREATE TABLE hint (
    only INTEGER PRIMARY KEY CHECK (only = 1),
    weights TEXT NOT NULL
);
