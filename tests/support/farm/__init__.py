"""A stand-in for AWS Device Farm on loopback. Its answers are synthetic."""
