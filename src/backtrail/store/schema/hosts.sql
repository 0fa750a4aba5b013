-- What a host's adapter must remember between events, as JSON.
CREATE TABLE session_facts (
    workspace INTEGER NOT NULL,
    session TEXT NOT NULL,
    name TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (workspace, session, name),
    FOREIGN KEY (workspace, session) REFERENCES sessions ON DELETE CASCADE
) WITHOUT ROWID;
