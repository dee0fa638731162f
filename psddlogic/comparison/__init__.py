"""How closely one table resembles another: its columns, its pairs, its whole rows, and what it gives away."""
