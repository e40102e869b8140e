"""A model's file, for audits, releases and studies alike: its parts, and what each gives away."""
