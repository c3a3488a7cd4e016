"""Starts the probe. Its one argument is a JSON table of what to run, which `Process` writes."""

import importlib
import json
import sys

from .session import Session


def main(config_json: str) -> None:
    config = json.loads(config_json)
    session = Session(config)
    runner = importlib.import_module(f".run_{config['kind']}", __package__)
    runner.run(session, config["suite"])


if __name__ == "__main__":
    main(*sys.argv[1:])
