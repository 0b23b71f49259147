"""What everything else agrees on: units, metrics, passes, settings and results. Standard library only."""
