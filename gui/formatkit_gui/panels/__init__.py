"""The pages and docked panels. Each shows one part of a session."""
