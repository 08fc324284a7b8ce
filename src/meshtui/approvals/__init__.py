"""What a person decides: proposals, plans, grants and agents' notes, with diffs, notices and undo."""
