"""What the agent knew, kept outside the conversation: a ledger of both sides, notes and pins.

`LedgerWriter` hears of turns, steps and rewinds inside the timeline's transaction, so both commit
together. `intake` adds what hooks and transcripts tell, one batch in one transaction and each item
once. `checks` and `prompts` tag a record as it is stored. Records are indexed later, and `search`
first indexes what an interruption left. A `Brief` is worked out from the records, and `injection`
decides what a session is told. All text passes through `tables.Tables`, both ways.
"""
