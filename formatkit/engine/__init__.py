"""What the command line, the viewer and scripts all do: load plugins, open an input, and ask its formats."""
