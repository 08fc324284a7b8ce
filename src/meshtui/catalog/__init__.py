"""Tool names, typed stubs, observed result types and search."""
