"""The agent that learns the values of actions through their vectors."""
