"""Kaitai specs: compiling them, and turning what their parsers read into Nodes."""
