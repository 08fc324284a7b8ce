"""What the editor needs that is no screen: completion, buffers, saved snippets and tables."""
