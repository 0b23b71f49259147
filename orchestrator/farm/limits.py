"""Device Farm's limits, and how far below them a job stops itself."""

JOB_MINUTES = 150
# The job's clock also runs while the host is set up, and while the artifacts are gathered.
MEASURING_SECONDS = (JOB_MINUTES - 15) * 60
QUEUE_HOURS = 24
# Artifacts over 1 GB are all lost. A job stops measuring at the first size and trims to the second.
STOP_AT_BYTES = 700_000_000
KEEP_BYTES = 950_000_000
PACKAGE_BYTES = 3_800_000_000
