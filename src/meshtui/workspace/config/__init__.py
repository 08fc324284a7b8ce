"""The config: its settings, reading and editing it, and the launch of a server that it describes."""
