CREATE TABLE copies (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    fingerprint BLOB NOT NULL,
    path BLOB NOT NULL,
    size INTEGER NOT NULL,
    time REAL NOT NULL,
    node BLOB,
    rescued INTEGER NOT NULL DEFAULT 0,
    same_as BLOB,
    cause BLOB,
    UNIQUE (workspace, fingerprint)
);
CREATE INDEX copies_by_path ON copies (workspace, path);
CREATE INDEX rescued_copies ON copies (size) WHERE rescued AND node IS NOT NULL;

CREATE TABLE data_files (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    path BLOB NOT NULL,
    node BLOB NOT NULL,
    size INTEGER NOT NULL,
    copied INTEGER NOT NULL,
    urgent INTEGER NOT NULL,
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;
CREATE INDEX data_files_by_size ON data_files (workspace, size);
CREATE INDEX uncopied_data_files ON data_files (workspace, size) WHERE NOT copied;

CREATE TABLE data_shares (
    workspace INTEGER PRIMARY KEY REFERENCES workspaces ON DELETE CASCADE,
    bytes INTEGER NOT NULL
);

ALTER TABLE changes ADD COLUMN origin BLOB;
-- The cache's verdicts predate data, which the next snapshot must look at.
DELETE FROM cached_folders;
DELETE FROM caches;
