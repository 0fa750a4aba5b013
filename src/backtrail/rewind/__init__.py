"""Going back: choosing changes, planning, merging, and a journalled apply."""
