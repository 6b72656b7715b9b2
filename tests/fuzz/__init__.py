"""Coverage-guided fuzzing of the parsers: `python -m tests.fuzz`.

Each target module has `SEEDS`, `WORDS` and `attempt(data)`, which may raise only a refusal.
"""
