"""How closely one table resembles another: its columns, its pairs of columns, and the rows that it copies."""
