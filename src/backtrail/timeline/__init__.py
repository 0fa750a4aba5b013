"""What happened and who did it: entries, turns, steps and the changes that each owns."""
