"""Keys, modes and chords from pitch classes, for audio and MIDI alike."""
