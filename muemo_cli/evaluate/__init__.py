"""A study's design and verdict: targets, features, groups, folds, scores, tests, transfer and explanations."""
