-- The user's own words, where the asker passed them on.
ALTER TABLE searches ADD COLUMN request TEXT;

CREATE TABLE calls (
    number INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    agent TEXT,
    tool TEXT NOT NULL,
    status TEXT NOT NULL,
    -- Null for a call that was held.
    seconds REAL
);
