"""The expansion, compression and search of Mattei et al."""
