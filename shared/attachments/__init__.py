"""Files that people attach, as a model can read them."""
