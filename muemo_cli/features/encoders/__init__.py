"""Pretrained encoders of sound and text, through `transformers`. Only `options` and `encoder` load without it."""
