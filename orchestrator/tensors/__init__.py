"""Inputs and reference outputs, and how far two sets of outputs differ."""
