"""A whole area: its walkable network, the streets that most need work, and the calmest way through it."""
