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

-- A part of `entry` that a rollback took back: a whole step, or some hunks of the file that
-- `change` changed. `by_change` is then the rollback's own change to that file.
CREATE TABLE partial_undos (
    workspace INTEGER NOT NULL,
    rewind INTEGER NOT NULL,
    entry INTEGER NOT NULL,
    step INTEGER,
    change INTEGER,
    by_change INTEGER,
    touched INTEGER NOT NULL,
    FOREIGN KEY (workspace, rewind) REFERENCES entries ON DELETE CASCADE
);
CREATE INDEX partial_undos_by_rewind ON partial_undos (workspace, rewind);

-- A rewind that has begun to touch files. `snapshot` is a tree of all the content that it needs.
CREATE TABLE journals (
    workspace INTEGER PRIMARY KEY REFERENCES workspaces ON DELETE CASCADE,
    snapshot INTEGER NOT NULL,
    data BLOB NOT NULL
);
