-- Entries in several workspaces that are one turn, or one rewind. They share the two lead columns.
-- A turn's lead is its entry in the workspace where the session began. For a rewind, it is the
-- workspace where that was asked for, and a negative number.
CREATE TABLE spans (
    workspace INTEGER NOT NULL,
    entry INTEGER NOT NULL,
    lead_workspace INTEGER NOT NULL,
    lead_entry INTEGER NOT NULL,
    PRIMARY KEY (workspace, entry),
    FOREIGN KEY (workspace, entry) REFERENCES entries ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX spans_by_lead ON spans (lead_workspace, lead_entry);
