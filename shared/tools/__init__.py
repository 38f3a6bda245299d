"""What an agent can do besides talk: workspace, team tools, skills and MCP servers."""
