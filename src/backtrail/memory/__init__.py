"""What the agent knew, kept outside the conversation: its notes, and a ledger of the work.

`LedgerWriter` hears of turns, steps and rewinds inside the timeline's transaction, so both commit
together. Records are indexed later, and `search` first indexes what an interruption left.
`injection` decides what a session is told. All text passes through `tables.Tables`, both ways.
"""
