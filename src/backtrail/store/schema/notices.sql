-- Things to tell the user at the next chance.
CREATE TABLE notices (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    text BLOB NOT NULL,
    UNIQUE (workspace, text)
);

-- At most one row: what went wrong in the last collection, and when the user was last told.
CREATE TABLE trouble (text BLOB NOT NULL, told REAL NOT NULL);
