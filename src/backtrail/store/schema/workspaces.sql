CREATE TABLE workspaces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB NOT NULL,
    identity TEXT NOT NULL UNIQUE,
    state TEXT NOT NULL DEFAULT 'default',  -- default, enabled, paused or removed
    head INTEGER,  -- the latest snapshot
    last_entry INTEGER NOT NULL DEFAULT 0,
    reloads INTEGER NOT NULL DEFAULT 0  -- raised to make every process drop what it holds in memory
);
