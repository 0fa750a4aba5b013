-- Format 1. docs/store.md explains it; a change to it needs a new version and a migration.

-- A pack is one zstd frame of objects laid end to end; `size` is their total.
CREATE TABLE packs (id INTEGER PRIMARY KEY AUTOINCREMENT, size INTEGER NOT NULL, data BLOB NOT NULL);

CREATE TABLE objects (
    digest BLOB PRIMARY KEY,
    pack INTEGER NOT NULL,
    start INTEGER NOT NULL,
    size INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE workspaces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB NOT NULL,
    identity TEXT NOT NULL UNIQUE,
    state TEXT NOT NULL DEFAULT 'default',  -- default, enabled, paused or removed
    head INTEGER,  -- the latest snapshot
    last_entry INTEGER NOT NULL DEFAULT 0,
    epoch INTEGER NOT NULL DEFAULT 0  -- raised to make every process drop what it holds in memory
);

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

-- What a host's adapter must remember between events, as JSON.
CREATE TABLE session_facts (
    workspace INTEGER NOT NULL,
    session TEXT NOT NULL,
    name TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (workspace, session, name),
    FOREIGN KEY (workspace, session) REFERENCES sessions ON DELETE CASCADE
) WITHOUT ROWID;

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
    FOREIGN KEY (workspace, entry) REFERENCES entries ON DELETE CASCADE
);
CREATE INDEX changes_by_entry ON changes (workspace, entry, step);
CREATE INDEX changes_by_path ON changes (workspace, path, snapshot);

-- Each `undone` flag that a rollback, restore or redo set: on a change, or else on the entry.
CREATE TABLE flips (
    workspace INTEGER NOT NULL,
    rewind INTEGER NOT NULL,
    entry INTEGER NOT NULL,
    change INTEGER,
    undone INTEGER NOT NULL,
    FOREIGN KEY (workspace, rewind) REFERENCES entries ON DELETE CASCADE
);
CREATE INDEX flips_by_rewind ON flips (workspace, rewind);

CREATE TABLE remarks (
    workspace INTEGER NOT NULL,
    entry INTEGER NOT NULL,
    text BLOB NOT NULL,
    UNIQUE (workspace, entry, text),
    FOREIGN KEY (workspace, entry) REFERENCES entries ON DELETE CASCADE
);

-- A rewind that has begun to touch files. `snapshot` is a tree of all the content that it needs.
CREATE TABLE journals (
    workspace INTEGER PRIMARY KEY REFERENCES workspaces ON DELETE CASCADE,
    snapshot INTEGER NOT NULL,
    data BLOB NOT NULL
);

-- Things to tell the user at the next chance.
CREATE TABLE notices (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    text BLOB NOT NULL,
    UNIQUE (workspace, text)
);

-- At most one row: what went wrong in the last collection, and when the user was last told.
CREATE TABLE trouble (text BLOB NOT NULL, told REAL NOT NULL);
