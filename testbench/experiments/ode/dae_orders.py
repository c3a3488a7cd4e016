"""The order that theory gives each variable of a DAE, from the order of the method on an ODE.

The results are from Hairer and Wanner, Solving Ordinary Differential Equations II, chapter VII.

| method | index 1 | index 2 | index 3 |
|---|---|---|---|
| BDF of order k | k | k | k |
| Radau IIA with s stages | 2s − 1 | s | s − 1 |
| Lobatto IIIC with s stages | 2s − 2 | s − 1 | s − 2 |
"""

import math
from dataclasses import replace

from testbench.contracts import OrderClaim
from testbench.problems.ode.dae import Dae
from testbench.sentences import dae as dae_sentences


def claim_at_index(claim: OrderClaim, index: int, dae: Dae) -> OrderClaim:
    """Return the claim on a variable of this index, given the claim on the method.

    A method of odd order is held to no more than Radau IIA has. Radau IIA has no even order, so a
    method that has one is held to that of BDF, which RATTLE's velocities have too.
    """
    if claim.order % 2 == 0:
        return claim
    if index > 1:
        order = lowest_order(claim.order, index)
    elif dae.linear_in_multipliers:
        return claim
    else:
        order = max(1, claim.order - 1)
    if order >= claim.order:
        return claim
    note = dae_sentences.reduced_order(claim.order, index, order)
    return replace(claim, order=order, by="theory", note=note)


def lowest_order(order: float, index: int) -> float:
    """Return the least order in a variable of this index, of any method in the table above."""
    return order if index == 1 else min(order, max(1, math.ceil(order / 2) + 2 - index))
