"""The doctor: finds out why a server misbehaves, without calling any of its tools."""
