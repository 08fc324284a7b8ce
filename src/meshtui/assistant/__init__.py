"""A model that works through the gateway's tools."""
