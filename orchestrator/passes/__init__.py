"""One module for each pass: it decides which launches the pass needs."""
