"""Hosts that load JavaScript.

The host's `plugin.js` sends the messages of `protocol` through `link.js` to `server`, which
translates them into the common events.
"""
