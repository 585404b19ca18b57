"""Film music: the nine emotions, timelines, marker files and the bundled model."""
