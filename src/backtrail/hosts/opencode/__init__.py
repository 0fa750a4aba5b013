"""OpenCode. It finds the shim in its `plugins` folder, so none of its settings are edited."""
