CREATE TABLE gaps (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    session TEXT,
    since REAL NOT NULL,
    until REAL
);
CREATE TRIGGER pause_begun AFTER UPDATE OF state ON workspaces
WHEN new.state = 'paused' AND old.state != 'paused'
BEGIN INSERT INTO gaps VALUES (new.id, NULL, unixepoch('subsec'), NULL); END;
CREATE TRIGGER pause_ended AFTER UPDATE OF state ON workspaces WHEN new.state != 'paused'
BEGIN UPDATE gaps SET until = unixepoch('subsec') WHERE workspace = new.id AND until IS NULL; END;
INSERT INTO gaps SELECT id, NULL, unixepoch('subsec'), NULL FROM workspaces WHERE state = 'paused';
