"""The Corpus type, and a reader for each format."""
