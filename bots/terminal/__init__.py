"""The team in a terminal, or in a pipe."""
