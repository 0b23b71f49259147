"""What users write: settings, suites and inventories."""
