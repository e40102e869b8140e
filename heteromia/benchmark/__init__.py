"""A trial, from its split to its result rows."""
