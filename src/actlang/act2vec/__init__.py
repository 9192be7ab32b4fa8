"""Act2Vec: count the contexts of actions once, then solve the skip-gram objective."""
