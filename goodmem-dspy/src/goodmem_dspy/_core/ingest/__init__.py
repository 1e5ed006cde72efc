"""Writes texts and files, and waits until they are searchable."""
