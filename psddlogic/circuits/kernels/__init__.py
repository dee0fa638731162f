"""The passes over a circuit that Numba compiles. `chunks` defines the units in which they take rows."""
