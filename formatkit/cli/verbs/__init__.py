"""One module for each verb. Its docstring is the description in `--help`."""
