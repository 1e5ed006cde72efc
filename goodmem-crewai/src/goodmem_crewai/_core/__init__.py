"""The framework-free logic of goodmem-dspy and goodmem-crewai.

Edit it only in goodmem-dspy; ``scripts/vendor_core`` writes the copy in goodmem-crewai.
"""
