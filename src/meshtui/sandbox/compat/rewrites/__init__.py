"""The rewrites, by the kind of syntax that they change."""
