"""The report on the inferability of a user's own tables."""
