-- A moment is a look at a workspace's repositories that found something in a `.git` changed.
CREATE TABLE git_moments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    entry INTEGER NOT NULL  -- the latest entry then
);
CREATE INDEX git_moments_by_entry ON git_moments (workspace, entry);

-- The stamps by which a change to each repository is noticed.
CREATE TABLE git_repositories (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    top BLOB NOT NULL,  -- of its work tree
    sources BLOB NOT NULL,
    PRIMARY KEY (workspace, top)
);

-- Each ref, and each other part of a repository's state, for as long as it had one value.
CREATE TABLE git_values (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    top BLOB NOT NULL,
    name BLOB NOT NULL,
    value BLOB NOT NULL,
    since INTEGER NOT NULL,  -- moments: the first that saw it, and the first that did not
    until INTEGER NOT NULL
);
CREATE INDEX git_values_by_end ON git_values (workspace, top, until, name);

-- Likewise each version of each file in a `.git`.
CREATE TABLE git_files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    path BLOB NOT NULL,  -- absolute if it is outside the workspace
    stamp BLOB NOT NULL,
    size INTEGER NOT NULL,
    node BLOB,  -- null until it is copied
    since INTEGER NOT NULL,
    until INTEGER NOT NULL
);
CREATE INDEX git_files_by_end ON git_files (workspace, until, path);
CREATE INDEX uncopied_git_files ON git_files (workspace, until) WHERE node IS NULL;

-- What a step or a rewind did to one repository, as the two moments around it.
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
