"""Verification by type checking (JVMS 4.10.1). Where HotSpot departs from that text, so does this."""
