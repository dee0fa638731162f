"""Growing a structure on one vtree."""
