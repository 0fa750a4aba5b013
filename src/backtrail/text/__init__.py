"""Words for people.

`catalogue` translates them into the language of the request, at the moment they are shown. The
core reports a `message.Message`, made from one of `causes`, and writes no sentences itself.
`plans` and `entries` word what several interfaces show, and `display` formats names, times and
sizes. Nothing here keeps any state, so an interruption leaves nothing.
"""
