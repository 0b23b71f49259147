"""Estimates and intervals in plain Python. docs/method.md gives the reasons."""
