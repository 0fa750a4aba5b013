CREATE TABLE private_paths (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    path BLOB NOT NULL,
    digest BLOB NOT NULL,  -- its latest content, to recognise a renamed or copied secret
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;
CREATE INDEX private_paths_by_digest ON private_paths (workspace, digest);

CREATE TABLE purged_paths (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    path BLOB NOT NULL,
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;

-- The versions of private files whose values are masked. The collector keeps their content.
CREATE TABLE private_sources (
    id INTEGER PRIMARY KEY,
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    path BLOB NOT NULL,
    digest BLOB NOT NULL,  -- empty for a link, which is read from the disk
    secrecy INTEGER NOT NULL,
    UNIQUE (workspace, path, digest)
);

-- Workspaces whose history has yet to be searched for such versions.
CREATE TABLE privacy_backlog (
    workspace INTEGER PRIMARY KEY REFERENCES workspaces ON DELETE CASCADE
);
