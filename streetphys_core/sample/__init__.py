"""The Helsinki routes and the simulated cohort."""
