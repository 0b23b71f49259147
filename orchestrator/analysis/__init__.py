"""Turns a run folder's raw files into results. Never touches a device."""
