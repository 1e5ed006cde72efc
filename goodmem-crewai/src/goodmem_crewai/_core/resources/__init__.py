"""Reads and deletes what the server holds: memories, spaces and models."""
