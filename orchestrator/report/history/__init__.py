"""Figures over commits, from the manifests of stored runs."""
