"""What a schedule is worth to a population, or to subjects of one."""
