"""What a design is worth."""
