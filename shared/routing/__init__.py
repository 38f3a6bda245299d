"""Who may ask, and who speaks."""
