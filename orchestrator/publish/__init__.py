"""Run folders to and from S3."""
