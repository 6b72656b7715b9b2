"""Other tools doing the same jobs. None imports the product, and none scores itself."""
