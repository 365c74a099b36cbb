"""The Workshop page, and the separate app that guests open on their phones."""
