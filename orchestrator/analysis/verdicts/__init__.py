"""Whether a change made a model better or worse. docs/method.md gives the rules and their reasons."""
