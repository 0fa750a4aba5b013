"""What only Linux and macOS do. The modules one level up choose between this and `windows`."""
