"""Pictures of vtrees, circuits and results."""
