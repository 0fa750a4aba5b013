"""The terminal browser, in Textual.

`browser` is the main screen, with the `timeline` above and the `details` below. `plan_screen`,
`workspaces` and `settings` open over it. Widgets draw only the lines in view, and call the API
through `tasks`, off the screen's thread. Nothing changes until a plan or a question is agreed to.
"""
