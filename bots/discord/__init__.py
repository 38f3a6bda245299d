"""Discord going out: one client per agent, delivery, catch-up and supervision."""
