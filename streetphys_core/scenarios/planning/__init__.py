"""The budget planner: what to build where."""
