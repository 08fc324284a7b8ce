CREATE TABLE frames (
    number INTEGER PRIMARY KEY,
    written INTEGER NOT NULL, -- bytes stored up to and including this frame, pruned ones too
    request INTEGER, -- for an answer or an HTTP exchange, the number of its request
    at REAL NOT NULL,
    source TEXT NOT NULL,
    pid INTEGER NOT NULL,
    server TEXT NOT NULL,
    kind TEXT NOT NULL,
    role TEXT NOT NULL,
    method TEXT,
    size INTEGER NOT NULL,
    seconds REAL,
    is_error INTEGER NOT NULL,
    kept TEXT NOT NULL,
    text TEXT NOT NULL -- masked
);

CREATE INDEX frames_by_request ON frames (request) WHERE request IS NOT NULL;
