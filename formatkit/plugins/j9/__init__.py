"""The formats of OpenJ9."""
