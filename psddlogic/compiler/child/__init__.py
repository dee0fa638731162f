"""The code that runs beside PySDD in a child process. It imports no NumPy, so that the child starts quickly."""
