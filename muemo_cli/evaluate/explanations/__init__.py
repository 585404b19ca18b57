"""Which features matter: in a labelled table, to a model, or for one prediction."""
