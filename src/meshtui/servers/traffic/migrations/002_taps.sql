ALTER TABLE frames ADD COLUMN client TEXT; -- the name that a tapped client or an agent gave itself
ALTER TABLE frames ADD COLUMN tool TEXT; -- for a request that calls one
ALTER TABLE frames ADD COLUMN violations TEXT; -- masked sentences, one to a line
ALTER TABLE frames ADD COLUMN is_negotiation INTEGER NOT NULL DEFAULT 0;

UPDATE frames SET tool = json_extract(text, '$.params.name')
WHERE role = 'request' AND method = 'tools/call' AND json_valid(text);

UPDATE frames SET is_error = 0, is_negotiation = 1 WHERE is_error AND method = 'server/discover';
