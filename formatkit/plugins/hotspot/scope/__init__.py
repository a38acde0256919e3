"""The inlining chains that compiled code records."""
