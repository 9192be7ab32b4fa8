"""Gymnasium without torch: collection, wrappers, exploration and built-in environments."""
