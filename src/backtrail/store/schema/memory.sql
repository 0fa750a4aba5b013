-- Memory's tables. They outlive entries and snapshots, so they refer to neither
-- by a foreign key, and keep their own copy of `undone`.

CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    session TEXT NOT NULL,
    generation INTEGER NOT NULL,
    author TEXT NOT NULL,  -- differs from `session` in a fork's copy of its parent's note
    time REAL NOT NULL,
    turn INTEGER,  -- the turn whose rollback takes the note back
    last_entry INTEGER NOT NULL,  -- where the timeline stood
    undone INTEGER NOT NULL DEFAULT 0,
    root BLOB,  -- the files as they stood; null if there was no snapshot to be had
    topic TEXT NOT NULL,
    keywords TEXT NOT NULL,  -- one a line
    terms TEXT NOT NULL,  -- what it is about, for the relevance gate
    text TEXT NOT NULL,
    UNIQUE (workspace, session, generation)
);
CREATE INDEX notes_in_effect ON notes (workspace, session, id) WHERE NOT undone AND author = session;

CREATE TABLE ledger (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    session TEXT NOT NULL,
    kind TEXT NOT NULL,  -- prompt, command, edit, attempt or note
    entry INTEGER,
    time REAL NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0,
    indexed INTEGER NOT NULL DEFAULT 0,
    status INTEGER,
    files TEXT NOT NULL,  -- one a line
    detail TEXT NOT NULL,  -- a prompt's identifiers, a command's output, or an attempt's reason
    text TEXT NOT NULL
);
CREATE INDEX ledger_by_session ON ledger (workspace, session, kind, entry);
CREATE INDEX ledger_backlog ON ledger (workspace) WHERE NOT indexed;

-- Each term starts with its workspace's id. The index keeps no text.
CREATE VIRTUAL TABLE ledger_index USING fts5(
    terms, content = '', contentless_delete = 1, tokenize = "porter ascii tokenchars '_'"
);
CREATE TRIGGER ledger_deleted AFTER DELETE ON ledger WHEN old.indexed
BEGIN DELETE FROM ledger_index WHERE rowid = old.id; END;
CREATE TRIGGER ledger_rewritten AFTER UPDATE OF indexed ON ledger WHEN old.indexed
BEGIN DELETE FROM ledger_index WHERE rowid = old.id; END;

-- What each session has been told, and what is still due.
CREATE TABLE injections (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    session TEXT NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (workspace, session)
);
