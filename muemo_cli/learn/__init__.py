"""Folds, reducers, learners, metrics and the model file."""
