"""Plumbing on the host that the agents and the orchestrator share. It touches no device."""
