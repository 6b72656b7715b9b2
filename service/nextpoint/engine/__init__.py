"""Update and plan: pure functions of a problem and its history, plus the compile cache."""
