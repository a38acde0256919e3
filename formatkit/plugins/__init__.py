"""The built-in formats: a package each, registered through an entry point as any other plugin is."""
