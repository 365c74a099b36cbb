"""Street scores, what drives them, and districts."""
