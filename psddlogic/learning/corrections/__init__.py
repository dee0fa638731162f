"""Finding a model's links and gaps, by comparing some of its training rows with rows drawn from its circuit."""
