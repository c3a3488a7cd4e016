"""Finds the last stage of a LAMMPS log: the runs since the dynamics were last changed.

A log often begins with runs that minimise or thermalise, whose energy is not meant to be conserved.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from testbench.readers.tables.lammps import RUN_END, RUN_STARTS
from testbench.readers.tables.numbers import parse_number

_CHANGES_DYNAMICS = re.compile(
    r"(?:unfix|fix|velocity|reset_timestep|minimize|clear|units|set|change_box|displace_atoms"
    r"|(?:create|delete)_(?:atoms|bonds)|read_(?:data|dump|restart)|replicate|mass|special_bonds"
    r"|(?:pair|bond|angle|dihedral|improper|kspace|run|neigh)_(?:style|coeff|modify)|neighbor)\s"
)
_ONLY_OBSERVES = re.compile(r"fix\s+\S+\s+\S+\s+(?:ave/|print|vector|halt|store/)")
_EXCHANGES_ENERGY = re.compile(r"(?:rigid/)?n(?:vt|pt|ph)|langevin|temp/|press/|viscous|deform")
_TIMESTEP = re.compile(r"\s*(?:timestep\s+|Time step\s*:\s*)([^\s#]+)")
DEFAULT_TIMESTEPS = {"lj": 0.005, "real": 1.0, "metal": 0.001}
"""LAMMPS takes these steps in its common systems of units, if the input sets none."""


@dataclass(frozen=True)
class Stage:
    """The runs at the end of a log that continue one another."""

    first_line: int
    """The index of the line with which the first of them begins."""
    earlier_runs: int
    timestep: float | None
    thermostat: str | None
    """The style of a fix that adds or removes energy in these runs, if there is one."""
    error: str | None
    """The error with which LAMMPS stopped, if it did."""


def last_stage(lines: Sequence[str]) -> Stage:
    """Return the last stage that took a step. Output that echoes no commands gives its last run."""
    echoes_commands = any(re.match(r"\s*run\s+\d", line) for line in lines)
    fixes: dict[str, str] = {}
    timestep = None
    stage = before_run = Stage(0, 0, None, None, None)
    runs, has_changed = 0, True
    for index, line in enumerate(lines):
        words = line.split()
        if not words or not words[0][0].isalpha():
            continue
        if line.startswith(RUN_STARTS):
            before_run = stage
            if has_changed or not echoes_commands or timestep != stage.timestep:
                thermostat = next(filter(_EXCHANGES_ENERGY.match, fixes.values()), None)
                stage = Stage(index, runs, timestep, thermostat, None)
            runs, has_changed = runs + 1, False
        elif line.startswith(RUN_END) and " for 0 steps" in line and runs > 1:
            stage, has_changed = before_run, stage is not before_run
        elif line.startswith("ERROR"):
            return replace(stage, error=line)
        elif match := _TIMESTEP.match(line):
            timestep = parse_number(match[1]) or timestep
        elif _CHANGES_DYNAMICS.match(line.lstrip()) and not _ONLY_OBSERVES.match(line.lstrip()):
            has_changed = True
            if words[0] == "units":
                timestep = DEFAULT_TIMESTEPS.get(words[-1])
            elif words[0] == "fix" and len(words) > 3:
                fixes[words[1]] = words[3]
            elif words[0] == "unfix" and len(words) > 1:
                fixes.pop(words[1], None)
    return stage
