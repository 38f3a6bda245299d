"""Calls to OpenAI-compatible endpoints: streaming, retries and the bill."""
