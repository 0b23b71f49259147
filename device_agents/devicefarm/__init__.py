"""AWS Device Farm as a service: find, upload, schedule, poll and download."""
