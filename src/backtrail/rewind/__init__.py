"""Goes back: rollback, restore, redo, and moving with a conversation.

These differ only in the transitions that they select. `plan` then works out each path's target
against a safety snapshot, and `draft` makes of that the plan that people see and the journal.
`journal` syncs it before `apply` changes any file.

After an interruption, the next operation finds the journal and finishes the rewind.
"""
