"""What only Windows does. The modules one level up choose between this and `posix`."""
