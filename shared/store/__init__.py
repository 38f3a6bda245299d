"""The one SQLite store: its connection, its migrations and the ledger."""
