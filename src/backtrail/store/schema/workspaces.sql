CREATE TABLE workspaces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB NOT NULL,
    identity TEXT NOT NULL UNIQUE,
    state TEXT NOT NULL DEFAULT 'default',  -- default, enabled, paused or removed
    head INTEGER,  -- the latest snapshot
    last_entry INTEGER NOT NULL DEFAULT 0,
    reloads INTEGER NOT NULL DEFAULT 0,  -- raised to make every process drop what it holds in memory
    project INTEGER REFERENCES workspaces ON DELETE SET NULL  -- a worktree's main checkout
);
CREATE INDEX workspaces_by_project ON workspaces (project);

-- Memory is indexed, and sessions are told, by project.
CREATE TRIGGER project_changed AFTER UPDATE OF project ON workspaces BEGIN
    UPDATE ledger SET indexed = 0 WHERE workspace = new.id;
    UPDATE OR IGNORE injections SET workspace = coalesce(new.project, new.id)
    WHERE workspace = new.id;
END;

-- Times of which nothing that was said may be stored, though a host's transcript still has it.
CREATE TABLE gaps (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    session TEXT,  -- one that the user has cleared; null for a pause
    since REAL NOT NULL,
    until REAL  -- null while the pause lasts
);
CREATE TRIGGER pause_begun AFTER UPDATE OF state ON workspaces
WHEN new.state = 'paused' AND old.state != 'paused'
BEGIN INSERT INTO gaps VALUES (new.id, NULL, unixepoch('subsec'), NULL); END;
CREATE TRIGGER pause_ended AFTER UPDATE OF state ON workspaces WHEN new.state != 'paused'
BEGIN UPDATE gaps SET until = unixepoch('subsec') WHERE workspace = new.id AND until IS NULL; END;
