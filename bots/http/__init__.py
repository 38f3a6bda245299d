"""The HTTP API: `/chat`, the OpenAI-compatible routes, health and metrics."""
