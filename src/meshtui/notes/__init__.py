"""Markdown notes on tools."""
