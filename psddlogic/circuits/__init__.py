"""One flat-array circuit, and the passes over it."""
