"""Descriptors as MIRtoolbox defines them (Lartillot & Toiviainen 2007), written from their definitions.

Frames run down the rows. Magnitudes are unscaled, with full scale at 1. An undefined value is NaN.
"""
