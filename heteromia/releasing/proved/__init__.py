"""A release with a proof: from the members alone to an equation and its files."""
