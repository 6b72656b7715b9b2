"""What a set of sites is worth to a field."""
