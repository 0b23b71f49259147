"""Android devices: through the adb program, a running adb server, or adb-shell."""
