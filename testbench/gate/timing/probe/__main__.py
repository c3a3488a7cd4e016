"""The one argument is a JSON table of what to run and where; see `Process`."""

import importlib
import json
import os
import sys

from .session import Session


def main(told: str) -> None:
    orders = json.loads(told)
    if orders["core"] is not None:  # before any library sizes its pool of threads
        os.sched_setaffinity(0, {orders["core"]})
    session = Session(orders)
    importlib.import_module(f".run_{orders['kind']}", __package__).run(session, orders["suite"])


if __name__ == "__main__":
    main(*sys.argv[1:])
