"""One module for each format that `read` opens."""
