"""Associations, group tests, lags and transitions over a set of walks."""
