"""Collecting transitions from an environment. Nothing here imports torch."""
