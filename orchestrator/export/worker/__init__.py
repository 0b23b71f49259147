"""The export itself, run as a subprocess: the only code that imports torch or executorch."""
