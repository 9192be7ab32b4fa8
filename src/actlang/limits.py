"""Sizes past which actlang refuses at once. docs/limits.md lists them for users."""

MAX_ACTIONS = 2**24
MAX_DIM = 1024
MAX_WINDOW = 100
MAX_NEGATIVES = 1000
MAX_SEQUENCE = 32
MAX_LABEL_NESTING = 8
MAX_NUMBERS = 2**30
"""Entries in one table of vectors, or in any other dense array made on request."""
MAX_SPACE_NUMBERS = 2**24
"""Numbers in one observation, such as an image."""
MAX_ACTION_PARTS = 2**16
"""Numbers in one action."""
MAX_LINE_POINTS = 2**16
"""Points in one line of a drawing."""
MAX_LINE_BYTES = 2**25
MAX_FILE_HEADER_BYTES = 2**30
MAX_NESTING = 64
"""Levels of elements in an XML file, or of lists and objects in a saved file's header."""
MAX_COLUMNS = 2000
"""Distinct attribute keys in an XES file."""
MAX_TABLE_COLUMNS = 10_000
MAX_GROWTH = 100
"""How many times longer than an XES file its table may be, past SMALL_TABLE_BYTES."""
SMALL_TABLE_BYTES = 2**28
MAX_UNPACKED_GROWTH = 1000
"""How many times its own size a file may unpack to, past SMALL_UNPACKED_BYTES."""
SMALL_UNPACKED_BYTES = 2**30
MAX_SHEET_CELLS = 2**26
"""Cells in the rectangle around what a sheet of a workbook holds."""
MAX_JSON_BYTES = 2**30
"""The size of a JSON file that is one object."""
MAX_JSON_KEYS = 1000
"""An object inside a record with more keys than this is a lookup table, not a set of columns."""
MAX_ATTRIBUTES = 100
"""Columns of a table that are tried as attributes of episodes."""
IN_MEMORY_EVENTS = 2**24
"""A table or text with more events than this stays on disk."""
MAX_LOADED_EVENTS = 2**30
SAMPLE_EVENTS = 2**23
MAX_PAIRS = 2**60
"""In one set of counts, so that no sum of two overflows."""
MIN_EVENTS = 10
MIN_EPISODES = 3
"""An action with fewer events or episodes than these is too rare for its neighbours to count."""
PAGE_ACTIONS = 20_000
PAGE_EPISODES = 50_000
PAGE_ALL_STEPS = 400_000
PAGE_STEPS = 400
PAGE_ATTRIBUTES = 30
"""Past these, a report shows a sample."""
