"""The shims' menus. Each is a generator that yields dialogs and returns a response."""
