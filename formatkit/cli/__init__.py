"""The `formatkit` command: a module for each verb, and the rendering that they share."""
