"""The code that runs beside PySDD in a child process. It imports no NumPy, so that the child starts quickly.

`server` takes the jobs. `conjunction` compiles a trace, or formulas by the strategies `bottom_up` and `recoding`,
which build on the operations of `manager`. `normalisation` turns the resulting SDD into a circuit, and `proof`
goes the other way to verify one. The parent process may import only `records`, which needs no PySDD.
"""
