"""What every outgoing connection shares: proxies, certificates and configured headers."""
