-- What is known of the content of a data node, by its fingerprint: a copy, another fingerprint
-- of the same content, or why there is no copy.
CREATE TABLE copies (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    fingerprint BLOB NOT NULL,
    path BLOB NOT NULL,
    size INTEGER NOT NULL,
    time REAL NOT NULL,
    node BLOB,
    rescued INTEGER NOT NULL DEFAULT 0,  -- copied beyond the budget, because it was destroyed
    same_as BLOB,
    cause BLOB,
    UNIQUE (workspace, fingerprint)
);
CREATE INDEX copies_by_path ON copies (workspace, path);
CREATE INDEX rescued_copies ON copies (size) WHERE rescued AND node IS NOT NULL;

-- The data nodes of each workspace's latest snapshot.
CREATE TABLE data_files (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    path BLOB NOT NULL,
    node BLOB NOT NULL,
    size INTEGER NOT NULL,
    copied INTEGER NOT NULL,
    urgent INTEGER NOT NULL,  -- likely to be overwritten in place, which holding does not survive
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;
CREATE INDEX data_files_by_size ON data_files (workspace, size);
CREATE INDEX uncopied_data_files ON data_files (workspace, size) WHERE NOT copied;

-- Less than `data_budget_mb`, for a workspace whose data has to share the store's budget.
CREATE TABLE data_shares (
    workspace INTEGER PRIMARY KEY REFERENCES workspaces ON DELETE CASCADE,
    bytes INTEGER NOT NULL
);
