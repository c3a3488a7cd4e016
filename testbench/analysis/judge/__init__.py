"""The judge: `decide` sets every outcome, and each other module reads one kind of claim."""

from testbench.analysis.judge.behaviour import Behaviour, DriftClaim, Prediction
from testbench.analysis.judge.combined import AdaptiveSolver, AllOf
from testbench.analysis.judge.decision import ask_for_run, decide, with_next_run
from testbench.analysis.judge.order import TwoRunsSuffice
from testbench.analysis.judge.spectral import MayBeSpectral, SpectralClaim

__all__ = [
    "AdaptiveSolver",
    "AllOf",
    "Behaviour",
    "DriftClaim",
    "MayBeSpectral",
    "Prediction",
    "SpectralClaim",
    "TwoRunsSuffice",
    "ask_for_run",
    "decide",
    "with_next_run",
]
