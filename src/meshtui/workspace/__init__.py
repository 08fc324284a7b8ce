"""Paths, config, importers and the SQLite store."""
