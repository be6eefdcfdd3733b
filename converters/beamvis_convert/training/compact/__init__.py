"""Training the `compact` pipeline."""
