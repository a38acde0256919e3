"""A sparse 64-bit address space: regions, pages, an overlay of edits, watchpoints and bulk readers."""
