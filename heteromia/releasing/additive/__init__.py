"""Finding the equation of a model from its answers, with no knowledge of its library."""
