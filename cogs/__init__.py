"""Discord coming in: events, slash commands and buttons become plain calls on the team."""
