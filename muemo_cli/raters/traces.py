"""Continuous ratings. A value holds until the next sample, so uneven sampling gives no stretch extra weight."""

from collections.abc import Sequence

import numpy as np

from muemo_cli.arrays import Array, ratio


def trace_ends(traces: Sequence[Array]) -> list[float]:
    """When the last value stops holding, for each rater's sorted sample times of one excerpt.

    An evenly sampled trace ends one step after its last sample. Any other was logged only when the rater moved, and
    lasts as long as the longest.
    """
    steps = [np.diff(times) for times in traces]
    usual = [float(np.median(own)) if len(own) else 0.0 for own in steps]
    even = [
        len(own) > 1 and np.mean(np.abs(own - step) <= 0.3 * step) >= 0.9
        for own, step in zip(steps, usual, strict=True)
    ]
    pace = min((step for step in usual if step > 0), default=1.0)
    ends = [float(times[-1]) + (step if own else pace) for times, step, own in zip(traces, usual, even, strict=True)]
    return [end if own else max(ends) for end, own in zip(ends, even, strict=True)]


def span_means(times: Array, values: Array, end: float, spans: Array) -> Array:
    """Spans by scales: the time-weighted means of samples by scales, with NaN where a span has no value."""
    edges = np.append(times, end)
    weights = np.diff(edges)[:, None] * np.isfinite(values)

    def over_spans(amounts: Array) -> Array:
        return np.diff(np.interp(spans, edges, np.append(0, amounts.cumsum())), axis=1)[:, 0]

    means = []
    for weight, column in zip(weights.T, np.nan_to_num(values).T, strict=True):
        seconds = over_spans(weight)
        means.append(ratio(over_spans(weight * column), np.where(seconds > 1e-6, seconds, 0)))
    return np.column_stack(means)
