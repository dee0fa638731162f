"""The compiled passes over a circuit."""
