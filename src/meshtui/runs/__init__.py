"""A snippet's life: check, execute, suspend, resume, record."""
