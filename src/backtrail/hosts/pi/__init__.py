"""pi. It finds the shim in its `extensions` folder, so none of its settings are edited."""
