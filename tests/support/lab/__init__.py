"""Real counterparts to test against, all on loopback: an arm64 guest, an S3 server and OpenSSH.

Only the standard library is imported here, so that `ci/lab` runs under any Python 3.11.
"""
