"""Decoding, spectra, descriptors and the feature sets that name them."""
