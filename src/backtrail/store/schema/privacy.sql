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
