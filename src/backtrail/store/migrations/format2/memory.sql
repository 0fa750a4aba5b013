ALTER TABLE briefings RENAME TO injections;
UPDATE injections SET data = CAST(x'01' || data AS BLOB);
DROP TABLE ledger_index;
UPDATE ledger SET indexed = 0;
CREATE VIRTUAL TABLE ledger_index USING fts5(
    terms, content = '', contentless_delete = 1, tokenize = "porter ascii tokenchars '_'"
);
CREATE TRIGGER ledger_deleted AFTER DELETE ON ledger WHEN old.indexed
BEGIN DELETE FROM ledger_index WHERE rowid = old.id; END;
CREATE TRIGGER ledger_rewritten AFTER UPDATE OF indexed ON ledger WHEN old.indexed
BEGIN DELETE FROM ledger_index WHERE rowid = old.id; END;
