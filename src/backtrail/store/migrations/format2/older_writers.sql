-- Version 0.1 checks the format before it takes its locks, so one of its processes may be waiting
-- for them during this migration. It reads the first column before any operation on a workspace,
-- and the second to store, read or collect content. With new names it fails, and changes nothing.
ALTER TABLE workspaces RENAME COLUMN epoch TO reloads;
ALTER TABLE packs RENAME COLUMN size TO unpacked_size;
