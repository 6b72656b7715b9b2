"""Times each feature through each interface, at three sizes: python -m tests.benchmarks.survey"""
