"""Many files: finding them, and running an extractor over them."""
