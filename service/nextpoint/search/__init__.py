"""Ways to find a good design. A search sees an objective and a space, never the model."""
