"""Checks what callers give: ids, plain arguments, metadata, filters and scopes."""
