"""What several formats share: finding each VM in a dump, and reading its own type database."""
