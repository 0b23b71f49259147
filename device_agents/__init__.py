"""Everything that touches a device, and what that needs. Nothing here is public."""
