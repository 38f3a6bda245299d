"""The REST routes. Each takes a Request and the ids in its path."""
