"""From a model that fails to one that can be released."""
