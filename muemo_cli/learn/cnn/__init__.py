"""The network of Ciborowski et al. (2021). Only `network`, `checkpoint` and `training` import torch."""
