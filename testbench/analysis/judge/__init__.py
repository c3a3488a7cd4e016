"""The one judge. `decide` sets every outcome; the other files here read one kind of claim each."""

from testbench.analysis.judge.behaviour import Behaviour, DriftClaim, Prediction
from testbench.analysis.judge.combined import AdaptiveSolver, AllOf
from testbench.analysis.judge.decision import ask_for_run, decide, with_next_run
from testbench.analysis.judge.order import TwoRunsSuffice

__all__ = [
    "AdaptiveSolver",
    "AllOf",
    "Behaviour",
    "DriftClaim",
    "Prediction",
    "TwoRunsSuffice",
    "ask_for_run",
    "decide",
    "with_next_run",
]
