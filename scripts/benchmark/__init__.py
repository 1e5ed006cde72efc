"""The benchmark's cases. They use public names only, so the published packages run them too."""

# The stand-in's seconds for a round trip, and to index a memory.
LATENCY, INDEXING = 0.02, 0.1
