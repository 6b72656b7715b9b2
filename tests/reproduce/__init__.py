"""Reruns the comparisons of Harbisher's thesis and the examples of Youssef's report."""
