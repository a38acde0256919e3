"""The hex view, over a whole sparse address space."""
