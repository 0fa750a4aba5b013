CREATE TABLE sessions (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    name TEXT NOT NULL,
    host TEXT NOT NULL,
    parent TEXT,  -- the session that this one was forked from
    started REAL NOT NULL,
    active REAL NOT NULL,
    ended INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (workspace, name)
) WITHOUT ROWID;
CREATE INDEX sessions_by_name ON sessions (name);

CREATE TABLE entries (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    id INTEGER NOT NULL,
    kind TEXT NOT NULL,
    session TEXT,
    host TEXT,
    time REAL NOT NULL,
    text TEXT NOT NULL,
    before INTEGER,  -- snapshots; null while there was none to be had
    after INTEGER,
    open INTEGER NOT NULL DEFAULT 0,
    undone INTEGER NOT NULL DEFAULT 0,
    branch BLOB,  -- git's, when it last wrote; empty if detached
    PRIMARY KEY (workspace, id)
);
CREATE INDEX entries_by_session ON entries (workspace, session, id);
CREATE INDEX open_entries ON entries (workspace) WHERE open;

CREATE TABLE steps (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL,
    entry INTEGER NOT NULL,
    number INTEGER NOT NULL,
    before INTEGER,
    after INTEGER,
    open INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (workspace, entry, number),
    FOREIGN KEY (workspace, entry) REFERENCES entries ON DELETE CASCADE
);
CREATE INDEX open_steps ON steps (workspace) WHERE open;

-- One row for each path that a snapshot found changed, filed under the change's owner.
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL,
    entry INTEGER NOT NULL,
    step INTEGER,
    snapshot INTEGER NOT NULL,  -- orders changes; the snapshot itself may have been dropped
    path BLOB NOT NULL,
    before BLOB,  -- tree nodes; null is "absent"
    after BLOB,
    time REAL NOT NULL,  -- the latest moment at which it can have happened
    standing INTEGER NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0,
    origin BLOB,  -- the path that the file was moved from
    FOREIGN KEY (workspace, entry) REFERENCES entries ON DELETE CASCADE
);
CREATE INDEX changes_by_entry ON changes (workspace, entry, step);
CREATE INDEX changes_by_path ON changes (workspace, path, snapshot);

CREATE TABLE remarks (
    workspace INTEGER NOT NULL,
    entry INTEGER NOT NULL,
    text BLOB NOT NULL,
    UNIQUE (workspace, entry, text),
    FOREIGN KEY (workspace, entry) REFERENCES entries ON DELETE CASCADE
);
