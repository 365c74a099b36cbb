"""The parts of the Recordings page."""
