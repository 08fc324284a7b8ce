"""Credentials for remote servers, and signing in."""
