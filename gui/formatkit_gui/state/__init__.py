"""What the viewer knows of an open input. Nothing here draws, and all that may be slow runs as a job."""
