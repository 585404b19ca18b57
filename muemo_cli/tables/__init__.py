"""Reading, writing and joining tables; ids; the feature registry."""
