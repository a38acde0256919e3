"""The Java heap in bulk: each step takes thousands of objects at once, as numpy arrays."""
