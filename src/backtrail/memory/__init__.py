"""What the agent knew: its notes, a ledger of the work, and what to tell it when."""
