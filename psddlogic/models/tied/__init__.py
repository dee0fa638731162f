"""Models under rules that tie numeric columns together, which a circuit holds only in part."""
