"""What designs are allowed."""
