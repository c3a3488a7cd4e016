"""Builds the manual's site in site/. Any warning, broken link or request to another host fails it.

`tox -e docs` runs this in the repository's top folder.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from addresses import faults_in
from sphinx.cmd.build import build_main
from staging import Staging


def build_site(root: Path) -> bool:
    """Build the site of the repository at `root` afresh, and return whether it has no fault."""
    site = root / "site"
    if (site / ".buildinfo").exists():  # Sphinx marks the folders that it has written.
        shutil.rmtree(site)
    with TemporaryDirectory() as scratch:
        staging = Staging(root, Path(scratch, "docs"))
        staging.copy_manual()
        options = ["--quiet", "--fail-on-warning", "--conf-dir", Path(__file__).parent]
        options += ["--doctree-dir", Path(scratch, "doctrees"), staging.folder, site]
        status = build_main(list(map(str, options)))
    faults = [*staging.broken_links, *faults_in(site)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return status == 0 and not faults


if __name__ == "__main__":
    if not build_site(Path.cwd().resolve()):
        sys.exit("The site has the faults that are listed above.")
    print("Open site/index.html.")
