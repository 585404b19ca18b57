"""Recursive filters as products of matrices.

They give what `scipy.signal.sosfilt` gives in a quarter of the time, and without the second that its import takes.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from muemo_cli.arrays import Array

ROW = 32
"""The number of samples that one product takes a filter through."""
_NEGLIGIBLE = 1e-9


class FilterBank:
    """Filters that hear the same signal. Each is a cascade of sections (b0, b1, b2, 1, a1, a2), as in SciPy.

    A row's output is linear in its samples and in the state before it, and so is the state after it. The states before
    all the rows of a block are found together, by sums that double in reach.
    """

    def __init__(self, cascades: Array) -> None:
        outputs, states = _one_row(cascades)
        # A section's two states nearly cancel, which single precision cannot bear. These coordinates are orthonormal
        # in what the states go on to give out.
        carry, future = states[:, ROW:], outputs[:, ROW:]
        for doubling in range(8):
            future = np.concatenate([future, np.linalg.matrix_power(carry, 2**doubling) @ future], axis=2)
        basis = np.linalg.qr(future.mT).R.mT
        outputs[:, ROW:], states[:, ROW:] = (np.linalg.solve(basis, part[:, ROW:]) for part in (outputs, states))
        states = states @ basis
        self._outputs, self._intake, self._carries = _single(outputs), _single(states[:, :ROW]), []
        carry = states[:, ROW:]
        while (ringing := np.flatnonzero(np.abs(carry).max(axis=(1, 2)) > _NEGLIGIBLE)).size:
            self._carries.append((slice(ringing[0], ringing[-1] + 1), _single(carry)))
            carry = carry @ carry

    def run(self, blocks: Iterable[Array]) -> Iterator[Iterator[Array]]:
        """For each block of a signal, each filter's output. Blocks have a multiple of `ROW` samples."""
        count, _, order = self._intake.shape
        last = np.zeros((count, order), np.float32)
        for block in blocks:
            rows = block.reshape(-1, ROW)
            states = np.empty((count, len(rows) + 1, order), np.float32)
            states[:, 0] = last
            np.matmul(rows, self._intake, out=states[:, 1:])
            for doubling, (ringing, carry) in enumerate(self._carries):
                states[ringing, 2**doubling :] += states[ringing, : -(2**doubling)] @ carry[ringing]
            last = states[:, -1]
            yield self._heard(rows, states[:, :-1])

    def _heard(self, rows: Array, states: Array) -> Iterator[Array]:
        inputs = np.concatenate([rows, states[0]], axis=1)
        for own, outputs in zip(states, self._outputs, strict=True):
            inputs[:, ROW:] = own
            yield (inputs @ outputs).ravel()


def _one_row(cascades: Array) -> tuple[Array, Array]:
    """The outputs and the next states that each sample of a row and each earlier state cause: (filter, cause, :)."""
    count, sections, _ = cascades.shape
    causes = np.tile(np.eye(ROW + 2 * sections)[:, None], (1, count, 1))
    signal, states = causes[:ROW], causes[ROW:].reshape(sections, 2, count, -1)
    for state, (b0, b1, b2, _, a1, a2) in zip(states, cascades.transpose(1, 2, 0)[..., None], strict=True):
        for sample in signal:
            out = b0 * sample + state[0]
            state[:] = b1 * sample - a1 * out + state[1], b2 * sample - a2 * out
            sample[:] = out
    return signal.transpose(1, 2, 0), causes[ROW:].transpose(1, 2, 0)


def _single(matrices: Array) -> Array:
    """In single precision, and without the tiny values whose products would be subnormal, and so slow."""
    return np.where(np.abs(matrices) > _NEGLIGIBLE, matrices, 0).astype(np.float32, order="C")
