"""The learner for everyday use."""
