"""What a model reads for one turn."""
