"""One SQLite database per user, and all the SQL that reads or changes it.

`database` holds the connection and the locks, `schema/` the tables and `migrations/` the way from
older formats. Content is kept as objects named by their hash (`objects`, `contents`, `nodes`,
`trees`), which `writer` gathers into packs, or stores as `deltas` of earlier versions. Every other
module has the named queries of one area.

Content is stored before any row refers to it. An interruption leaves whole transactions, and at
most some unused content for collection to free.
"""
