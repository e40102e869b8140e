"""What a file stores about many members at once, as equations in who they were."""
