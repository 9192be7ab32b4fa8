"""The ways in which a `Pool` runs its environments: here, on workers, or in a vector of them."""
