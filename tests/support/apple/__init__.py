"""Stand-ins for Apple's tools and for pymobiledevice3. Their answers are synthetic."""
