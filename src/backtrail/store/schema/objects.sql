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

-- A pack of one object, compressed with the objects `bases` (digests, end to end) as its prefix.
CREATE TABLE deltas (
    pack INTEGER PRIMARY KEY REFERENCES packs ON DELETE CASCADE,
    digest BLOB NOT NULL,
    generation INTEGER NOT NULL,  -- versions since one was stored whole; above that of each base
    bases BLOB NOT NULL
);
