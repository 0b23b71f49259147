"""What a device is doing besides the benchmark: heat, clocks, battery and other load."""
