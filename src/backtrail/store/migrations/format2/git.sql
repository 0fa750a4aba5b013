CREATE TABLE git_moments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    entry INTEGER NOT NULL
);
CREATE INDEX git_moments_by_entry ON git_moments (workspace, entry);

CREATE TABLE git_repositories (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    top BLOB NOT NULL,
    sources BLOB NOT NULL,
    PRIMARY KEY (workspace, top)
);

CREATE TABLE git_values (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    top BLOB NOT NULL,
    name BLOB NOT NULL,
    value BLOB NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER NOT NULL
);
CREATE INDEX git_values_by_end ON git_values (workspace, top, until, name);

CREATE TABLE git_files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    path BLOB NOT NULL,
    stamp BLOB NOT NULL,
    size INTEGER NOT NULL,
    node BLOB,
    since INTEGER NOT NULL,
    until INTEGER NOT NULL
);
CREATE INDEX git_files_by_end ON git_files (workspace, until, path);
CREATE INDEX uncopied_git_files ON git_files (workspace, until) WHERE node IS NULL;

CREATE TABLE git_changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL,
    entry INTEGER NOT NULL,
    step INTEGER,
    top BLOB NOT NULL,
    before INTEGER NOT NULL,
    after INTEGER NOT NULL,
    data BLOB NOT NULL,
    FOREIGN KEY (workspace, entry) REFERENCES entries ON DELETE CASCADE
);
CREATE INDEX git_changes_by_entry ON git_changes (workspace, entry, step);
