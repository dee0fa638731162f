"""The code that runs beside PySDD in a child process. It imports no NumPy, so that the child starts quickly.

`server` takes the jobs. `conjunction` compiles formulas by the strategies `bottom_up`, `top_down` and `recoding`,
which all build on the operations of `manager`. `normalisation` turns the resulting SDD into a circuit, and `proof`
goes the other way to verify one. The parent process may import only `clauses` and `records`, which need no PySDD.
"""
