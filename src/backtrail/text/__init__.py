"""Words for people.

`catalogue` translates them as they are shown, from `locales/LANGUAGE.po`, in the language that
`settings.in_language` picks for each request. scripts/extract_messages.py updates those files. The
core reports a `message.Message`, made from one of `causes`, and writes no sentences itself.
`plans` and `entries` word what several interfaces show, and `display` formats names, times and
sizes. Nothing here keeps any state, so an interruption leaves nothing.
"""
