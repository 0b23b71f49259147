"""Power meters, a file for each. The runner's sampler or Perfetto records one, and the host reads that."""
