"""What work runs on: files, the home, the pool and its cache, and the local server. No science."""
