-- A struct's blob now starts with its version.
UPDATE steps SET data = CAST(x'01' || data AS BLOB);
UPDATE journals SET data = CAST(x'01' || data AS BLOB);
