"""Looks and small widgets that know nothing of a session."""
