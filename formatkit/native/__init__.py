"""The native code of a process: its symbols, its frames and its last words."""
