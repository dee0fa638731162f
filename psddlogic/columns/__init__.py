"""A column, its states, and what its cells mean."""
