"""A transformer's matrix products through oneDNN, which PyTorch has but does not use for them.

PyTorch gives them to MKL, which runs at half the speed on AMD's AVX-512 processors. The precision is the same.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_QUERIES_AT_ONCE = 512
"""Their scores stay in the processor's cache. Attention over fewer than this gains nothing."""


def products() -> AbstractContextManager[object]:
    """Within this, and in this thread only, linear layers and long unmasked attention use oneDNN where it helps."""
    usable = torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    return _Products() if usable else nullcontext()


class _Products(TorchFunctionMode):
    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is functional.linear and not kwargs:
            return _linear(*args)
        if func is functional.scaled_dot_product_attention and len(args) == 3 and _is_plain(*args, **kwargs):
            return _attention(*args, scale=kwargs.get("scale") or args[0].shape[-1] ** -0.5)
        return func(*args, **kwargs)


def _linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows.contiguous(), weight, bias, "none", [], "")


def _is_plain(query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None, **options: Any) -> bool:
    unusual = attn_mask is not None or any(setting for name, setting in options.items() if name != "scale")
    return not unusual and query.shape == key.shape == value.shape and query.shape[-2] >= _QUERIES_AT_ONCE


def _attention(query: Tensor, key: Tensor, value: Tensor, *, scale: float) -> Tensor:
    heads = zip(*(part.flatten(end_dim=-3) for part in (query * scale, key, value)), strict=True)
    attended = []
    for queries, keys, values in heads:
        keys, values = keys.contiguous(), values.T.contiguous()
        attended += [_linear(_linear(some, keys).softmax(dim=-1), values) for some in queries.split(_QUERIES_AT_ONCE)]
    return torch.cat(attended).view(query.shape)
