CREATE TABLE private_sources (
    id INTEGER PRIMARY KEY,
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    path BLOB NOT NULL,
    digest BLOB NOT NULL,  -- empty for a link, which is read from the disk
    secrecy INTEGER NOT NULL,
    UNIQUE (workspace, path, digest)
);

CREATE TABLE privacy_backlog (
    workspace INTEGER PRIMARY KEY REFERENCES workspaces ON DELETE CASCADE
);

INSERT INTO privacy_backlog SELECT id FROM workspaces;
