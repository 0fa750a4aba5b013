ALTER TABLE workspaces ADD COLUMN project INTEGER REFERENCES workspaces ON DELETE SET NULL;
CREATE INDEX workspaces_by_project ON workspaces (project);
CREATE INDEX notes_by_session ON notes (session, id);
ALTER TABLE briefings RENAME TO injections;
UPDATE injections SET data = CAST(x'01' || data AS BLOB);

DROP TABLE ledger_index;
DROP INDEX ledger_backlog;
ALTER TABLE ledger RENAME TO old_ledger;
CREATE TABLE ledger (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER REFERENCES workspaces ON DELETE CASCADE,
    session TEXT NOT NULL,
    kind TEXT NOT NULL,
    entry INTEGER,
    time REAL NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0,
    indexed INTEGER NOT NULL DEFAULT 0,
    status INTEGER,
    tag TEXT,
    key TEXT,
    files TEXT NOT NULL,
    detail TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX ledger_by_turn ON ledger (workspace, session, kind, entry);
CREATE INDEX ledger_by_time ON ledger (session, kind, time, id, workspace);
CREATE INDEX ledger_by_key ON ledger (key) WHERE key NOT NULL;
CREATE INDEX ledger_backlog ON ledger (workspace) WHERE NOT indexed;

CREATE TABLE retired_records (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    session TEXT NOT NULL,
    kind TEXT NOT NULL,
    time REAL NOT NULL,
    key TEXT
);
CREATE INDEX retired_by_key ON retired_records (key);

CREATE VIRTUAL TABLE ledger_index USING fts5(
    terms, content = '', contentless_delete = 1, tokenize = "porter ascii tokenchars '_'"
);
CREATE TRIGGER ledger_deleted AFTER DELETE ON ledger WHEN old.indexed
BEGIN DELETE FROM ledger_index WHERE rowid = old.id; END;
CREATE TRIGGER ledger_rewritten AFTER UPDATE OF indexed ON ledger WHEN old.indexed
BEGIN DELETE FROM ledger_index WHERE rowid = old.id; END;
CREATE TRIGGER project_changed AFTER UPDATE OF project ON workspaces BEGIN
    UPDATE ledger SET indexed = 0 WHERE workspace = new.id;
    UPDATE OR IGNORE injections SET workspace = coalesce(new.project, new.id)
    WHERE workspace = new.id;
END;

CREATE TABLE briefs (
    workspace INTEGER NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    session TEXT NOT NULL,
    time REAL NOT NULL,
    host TEXT NOT NULL DEFAULT '',
    branch BLOB NOT NULL DEFAULT x'',
    terms TEXT,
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
INSERT INTO ledger (id, workspace, session, kind, entry, time, undone, status, files, detail, text)
SELECT id, workspace, session, kind, entry, time, undone, status, files, detail, text FROM old_ledger;
DROP TABLE old_ledger;
