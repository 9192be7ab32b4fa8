"""Sizes past which actlang refuses at once. docs/limits.md lists them for users."""

MAX_ACTIONS = 2**24
MAX_DIM = 1024
MAX_WINDOW = 100
MAX_NEGATIVES = 1000
MAX_SEQUENCE = 32
MAX_LABEL_NESTING = 8
MAX_NUMBERS = 2**30
"""Entries in one table of vectors, or in any other dense array made on request."""
MAX_LINE_BYTES = 2**25
MAX_FILE_HEADER_BYTES = 2**30
