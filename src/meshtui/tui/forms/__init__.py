"""A form built from a JSON Schema."""
