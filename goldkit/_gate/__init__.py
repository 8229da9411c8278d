"""A policy's rules on a set of results: their cases, tests and chances. `release` judges them, and `sizing` plans."""
