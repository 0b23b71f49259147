"""Runs on AWS Device Farm: the plan travels to the farm's host, and its raw files come back."""
