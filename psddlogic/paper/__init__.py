"""The method of Mattei et al."""
