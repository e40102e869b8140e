"""The reports of an audit and of a release."""
