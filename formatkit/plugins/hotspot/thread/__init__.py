"""HotSpot's threads, their frames and their locks."""
