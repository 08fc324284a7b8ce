"""Policy, the gate, proposals and the audit log."""
