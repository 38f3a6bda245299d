"""What runs: the Discord clients, the terminal, the HTTP API and the command line."""
