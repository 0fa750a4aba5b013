CREATE TABLE spans (
    workspace INTEGER NOT NULL,
    entry INTEGER NOT NULL,
    lead_workspace INTEGER NOT NULL,
    lead_entry INTEGER NOT NULL,
    PRIMARY KEY (workspace, entry),
    FOREIGN KEY (workspace, entry) REFERENCES entries ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX spans_by_lead ON spans (lead_workspace, lead_entry);
