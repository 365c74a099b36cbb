"""A workshop: what a room is shown, and what it proposes and votes."""
