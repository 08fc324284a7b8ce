"""Rules on arguments: the matchers, and which rule a call meets."""
