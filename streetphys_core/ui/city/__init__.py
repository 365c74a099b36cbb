"""The City page, one module for each of its parts."""
