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
