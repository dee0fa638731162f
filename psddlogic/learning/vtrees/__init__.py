"""The vtrees that the learner tries."""
