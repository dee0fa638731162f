"""The cheapest changes that make rows valid."""
