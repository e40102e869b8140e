"""One adapter for each family of model. docs/development.md says how to add one."""
