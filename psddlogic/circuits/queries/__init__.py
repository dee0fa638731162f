"""What can be asked of a circuit, in bits."""
