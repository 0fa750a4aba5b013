-- The stat cache: what each folder looked like when tree `root` was captured.
CREATE TABLE caches (
    workspace INTEGER PRIMARY KEY REFERENCES workspaces ON DELETE CASCADE,
    root BLOB NOT NULL,
    token BLOB NOT NULL,
    data BLOB NOT NULL
);
CREATE TABLE cached_folders (
    workspace INTEGER NOT NULL REFERENCES caches ON DELETE CASCADE,
    path BLOB NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (workspace, path)
);

-- Ids are never reused, so they also order everything that happened.
CREATE TABLE snapshots (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    root BLOB NOT NULL
);
