-- A pack is one zstd frame of objects laid end to end; `unpacked_size` is their total.
CREATE TABLE packs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    unpacked_size INTEGER NOT NULL,
    data BLOB NOT NULL
);

CREATE TABLE objects (
    digest BLOB PRIMARY KEY,
    pack INTEGER NOT NULL,
    start INTEGER NOT NULL,
    size INTEGER NOT NULL
) WITHOUT ROWID;
