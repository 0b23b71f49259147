"""The profilers that a device has of its own: their command lines, and what they can do there."""
