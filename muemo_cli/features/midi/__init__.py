"""MIDI files: reading them, their bars, their symbolic features and their sound."""
