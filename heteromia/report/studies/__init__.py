"""A study's report: its page to sign, its findings, and a file for each section."""
