"""From a track and its streams to one walk."""
