"""The field's text formats for vtrees, SDDs and PSDDs."""
