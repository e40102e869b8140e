"""What is kept on disk: ingested tables and run folders. Never a pickle."""
