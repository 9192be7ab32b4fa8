"""The private engine that turns tables of any size into episodes."""
