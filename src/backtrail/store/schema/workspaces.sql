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
