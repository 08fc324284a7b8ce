"""Builtins that the sandbox lacks."""
