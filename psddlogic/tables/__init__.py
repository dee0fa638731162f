"""Users' tables to packed bits and back."""
