"""Arguments: the side's folder, its copy of the code, the original, a core and the suite."""

import os
import sys
from pathlib import Path

from .channel import Channel
from .origins import Origins


def main(folder: str, tree: str, repository: str, core: str, suite: str) -> None:
    channel = Channel()
    if core:  # before any library sizes its pool of threads
        os.sched_setaffinity(0, {int(core)})
    origins = Origins(Path(folder), Path(tree), Path(repository))
    sys.meta_path.insert(0, origins)

    import pytest

    from .plugin import Plugin

    flags = ["--benchmark-only", "--benchmark-enable", "--maxfail=0", "--color=no", "--tb=short"]
    flags.append(f"--basetemp={Path(tree).with_name('tmp')}")
    status = pytest.main([suite, "-q", *flags], plugins=[Plugin(channel, origins)])
    raise SystemExit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
