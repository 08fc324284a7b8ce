"""The only place that knows Monty."""
