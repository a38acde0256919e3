"""formatkit beside its peers. `make bench` runs it all; docs/performance.md has the figures."""
