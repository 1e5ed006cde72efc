"""The benchmark's cases. They use public names only, so the published packages run them too."""
