"""Finds an OpenJ9 VM in memory and walks its structures."""
