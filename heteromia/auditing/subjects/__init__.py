"""What can be audited: a model, predictions or updates. Each reads its own inputs."""
