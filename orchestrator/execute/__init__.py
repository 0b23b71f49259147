"""Carries a plan out on devices and fills the run folder."""
