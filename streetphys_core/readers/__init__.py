"""Files to tables: tracks, walk tables, map layers and OpenStreetMap extracts."""
