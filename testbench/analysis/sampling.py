"""Gives samples the standard errors that a user has stated for them."""

from collections.abc import Sequence
from dataclasses import replace

from testbench.analysis.judge.thresholds import CERTAIN_SIGMAS
from testbench.base.arrays import Floats
from testbench.contracts import SAMPLING_NOISE, Sample


def with_standard_errors(samples: Sequence[Sample], stderr: Floats | None) -> list[Sample]:
    """Return the samples with these standard errors, and the floors that those set."""
    if stderr is None or not stderr.any():
        return list(samples)
    return [
        replace(
            sample,
            stderr=float(noise / sample.error) if sample.error else 0.0,
            floor=float(CERTAIN_SIGMAS * noise),
            floored_by=SAMPLING_NOISE if noise else sample.floored_by,
            possible_floor=0.0,
            sampled=True,
        )
        for sample, noise in zip(samples, stderr, strict=True)
    ]
