"""SOUL.md files: how one is read, and the roster that they make."""
