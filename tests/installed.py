"""This script uses the installed package from an empty folder. tox runs it; pytest does not.

Any arguments are the cases to report on, in place of the default report.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
EXPECTED_FILES = {
    f"report --out report {' '.join(sys.argv[1:])}": [
        "report/report.html",
        "report/report.pdf",
        "report/results",
    ],
    "demo --out demo": ["demo/index.html"],
    "verify --stepper steppers.py:rk4 --order 4": [],
}

with tempfile.TemporaryDirectory() as folder:
    locate = [sys.executable, "-c", "import testbench; print(testbench.__file__)"]
    location = subprocess.run(locate, cwd=folder, check=True, capture_output=True, text=True).stdout
    assert Path(location.strip()).is_relative_to(sys.prefix), (
        f"not the installed package: {location}"
    )
    shutil.copy(CHECKOUT / "examples" / "solvers" / "steppers.py", folder)
    for arguments, files in EXPECTED_FILES.items():
        subprocess.run(["testbench", *arguments.split()], cwd=folder, check=True)
        assert all(Path(folder, file).exists() for file in files), f"{arguments} left out a file"
