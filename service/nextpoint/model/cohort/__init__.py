"""A population of subjects, each with parameters of its own."""
