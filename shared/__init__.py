"""The team itself. Nothing here imports `discord`."""
