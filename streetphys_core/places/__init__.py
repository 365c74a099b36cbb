"""From a map extract to exposure estimates, street names and paths."""
