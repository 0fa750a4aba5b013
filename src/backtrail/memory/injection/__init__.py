"""What a session is told: a block that stays the same between compactions, and messages.

`Injector` builds both for one request, and `InjectionState` remembers what was sent. The state is
saved before the text is handed over, so an interruption can drop a message but never repeats one.
"""
