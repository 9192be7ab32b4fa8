"""The agent whose policy outputs a point among the actions' vectors."""
