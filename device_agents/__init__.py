"""Everything that touches a device. Nothing here is public."""
