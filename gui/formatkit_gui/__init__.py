"""The formatkit viewer. It uses only the public API, and names no format."""
