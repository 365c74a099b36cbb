"""Maps, charts and their exports."""
