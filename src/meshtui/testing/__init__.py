"""Snippets as tests of a server: making one from an answer, running them, and reporting on them."""
