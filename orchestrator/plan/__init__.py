"""What a run will measure, settled before any device is touched."""
