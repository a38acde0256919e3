"""Looks for input that gives a traceback or a hang. Run by hand; what it finds becomes a test."""
