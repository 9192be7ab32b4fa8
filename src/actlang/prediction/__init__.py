"""The model of what comes next in an episode, and the faults that it finds in odd episodes."""
