-- What a host's adapter must remember between events, as JSON. `name` is the kind of state.
CREATE TABLE session_facts (
    workspace INTEGER NOT NULL,
    session TEXT NOT NULL,
    name TEXT NOT NULL,
    value BLOB NOT NULL,
    version INTEGER NOT NULL DEFAULT 1,
    PRIMARY KEY (workspace, session, name),
    FOREIGN KEY (workspace, session) REFERENCES sessions ON DELETE CASCADE
) WITHOUT ROWID;
