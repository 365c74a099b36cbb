"""Interventions, before/after comparison and risk zones."""
