"""What a person decides: proposals, their diffs, and agents' notes."""
