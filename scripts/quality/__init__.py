"""Measures what reaches the prompt, on labelled data, beside the frameworks' own retrieval."""
