"""Pure functions over what people and models write."""
