"""Spaces, wrappers and built-in environments for Gymnasium. Nothing here imports torch."""
