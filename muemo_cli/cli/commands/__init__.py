"""One module per command. Each defines `command`, and imports anything heavy inside it."""
