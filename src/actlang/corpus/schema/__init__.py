"""Which column of a table holds what, and how its values are understood."""
