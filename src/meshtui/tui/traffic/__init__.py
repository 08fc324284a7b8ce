"""The Traffic tab."""
