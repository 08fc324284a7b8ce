"""Connections, transports, the wire tap, sign-in and diagnosis."""
