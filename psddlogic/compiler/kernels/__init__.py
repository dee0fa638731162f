"""The Numba passes over clauses. As in circuits, a literal is twice its bit plus its value."""
