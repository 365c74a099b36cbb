"""What the user saves, on disk."""
