"""The ask, run, correct loop, and the one place that decides what the model is told."""
