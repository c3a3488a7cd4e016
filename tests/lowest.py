"""Installs the project with the lowest version that it allows of each thing that it asks for.

`tox -e lowest` runs this; pytest does not. A bound that can't be installed is a wrong bound.
"""

import subprocess
import sys
import tomllib
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]

project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
needs = [*project["dependencies"], *extras["cluster"], *extras["vtk"]]
needs = [need for need in needs if ";" not in need]  # these only narrow the others
unbounded = [need for need in needs if ">=" not in need]
assert not unbounded, f"give a lowest version for {unbounded}"
pins = [need.replace(">=", "==", 1) for need in needs]
subprocess.run([sys.executable, "-m", "pip", "install", "-q", CHECKOUT, *pins], check=True)
