"""Pretrained encoders of sound and text, through `transformers`. It is imported only when one is asked for."""
