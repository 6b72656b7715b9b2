"""The database: rows that are only appended, and snapshots that can be thrown away."""
