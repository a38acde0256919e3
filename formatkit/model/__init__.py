"""What formats give and declare: nodes, tables, findings, and layouts known only at run time."""
