"""What a pass's raw files say, for its collector to decide by and for its analyser to report."""
