"""A run's folder: what goes into it, and reading it back."""
