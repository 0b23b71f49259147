"""Files outside a run folder: in S3, on the web and in the cache."""
