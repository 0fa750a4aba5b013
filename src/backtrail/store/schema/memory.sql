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
CREATE INDEX notes_by_session ON notes (session, id);
CREATE INDEX notes_in_effect ON notes (workspace, session, id) WHERE NOT undone AND author = session;

CREATE TABLE ledger (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER REFERENCES workspaces ON DELETE CASCADE,  -- null in a pin for all projects
    session TEXT NOT NULL,  -- empty in a pin
    kind TEXT NOT NULL,
    entry INTEGER,  -- its turn, if the timeline saw that
    time REAL NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0,
    indexed INTEGER NOT NULL DEFAULT 0,
    status INTEGER,
    tag TEXT,  -- what sort of prompt or command it is; null if format 1 stored it
    key TEXT,  -- the host's own id for it
    files TEXT NOT NULL,  -- one a line
    detail TEXT NOT NULL,  -- by kind: names, output, question, refused call, to-do ids or reason
    text TEXT NOT NULL
);
CREATE INDEX ledger_by_turn ON ledger (workspace, session, kind, entry);
CREATE INDEX ledger_by_time ON ledger (session, kind, time, id, workspace);
CREATE INDEX ledger_by_key ON ledger (key) WHERE key NOT NULL;
CREATE INDEX ledger_backlog ON ledger (workspace) WHERE NOT indexed;

-- Records that the user has corrected or forgotten, so that no transcript brings them back.
CREATE TABLE retired_records (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    session TEXT NOT NULL,
    kind TEXT NOT NULL,
    time REAL NOT NULL,
    key TEXT
);
CREATE INDEX retired_by_key ON retired_records (key);

-- Each term starts with its project's id. The index keeps no text.
CREATE VIRTUAL TABLE ledger_index USING fts5(
    terms, content = '', contentless_delete = 1, tokenize = "porter ascii tokenchars '_'"
);
CREATE TRIGGER ledger_deleted AFTER DELETE ON ledger WHEN old.indexed
BEGIN DELETE FROM ledger_index WHERE rowid = old.id; END;
CREATE TRIGGER ledger_rewritten AFTER UPDATE OF indexed ON ledger WHEN old.indexed
BEGIN DELETE FROM ledger_index WHERE rowid = old.id; END;

-- What a card can be found by for each session, with or without a note.
CREATE TABLE briefs (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    session TEXT NOT NULL,
    time REAL NOT NULL,  -- of its latest record
    host TEXT NOT NULL DEFAULT '',
    branch BLOB NOT NULL DEFAULT x'',
    terms TEXT,  -- null while out of date
    PRIMARY KEY (workspace, session)
) WITHOUT ROWID;
CREATE TRIGGER brief_extended AFTER INSERT ON ledger WHEN new.kind NOT IN ('pin', 'attempt') BEGIN
    INSERT INTO briefs (workspace, session, time) VALUES (new.workspace, new.session, new.time)
    ON CONFLICT DO UPDATE SET time = max(time, new.time), terms = NULL;
END;
CREATE TRIGGER brief_changed AFTER UPDATE OF text, undone ON ledger
BEGIN UPDATE briefs SET terms = NULL WHERE workspace = old.workspace AND session = old.session; END;
CREATE TRIGGER brief_shortened AFTER DELETE ON ledger
BEGIN UPDATE briefs SET terms = NULL WHERE workspace = old.workspace AND session = old.session; END;

-- What each session has been told, and what is still due. `workspace` is its project.
CREATE TABLE injections (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    session TEXT NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (workspace, session)
);
