"""Words for people.

`catalogue` translates them as they are shown, for the locale of the client that asks, from
`locales/LANGUAGE/LC_MESSAGES/backtrail.mo`; scripts/extract_messages.py prints the template. The
core reports a `message.Message`, made from one of `causes`, and writes no sentences itself.
`plans` and `entries` word what several interfaces show, and `display` formats names, times and
sizes. Nothing here keeps any state, so an interruption leaves nothing.
"""
