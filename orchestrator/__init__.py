"""The host side of ptebench. Only `orchestrator.api` is public."""
