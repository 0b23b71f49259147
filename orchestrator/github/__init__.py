"""GitHub Actions: the job matrix, and the script behind `action.yml`."""
