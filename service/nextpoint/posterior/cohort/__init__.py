"""The posterior of a population and of each of its subjects."""
