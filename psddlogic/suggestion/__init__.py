"""`suggest`: rules that a table obeys, or all but obeys, and that chance does not explain."""
