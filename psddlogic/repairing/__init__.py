"""Repair of whole tables, with a model to choose among equally cheap changes."""
