"""The line to the gate: one JSON value a line, over what were standard input and output."""

import json
import os
import time
from typing import Any

from .clock import children_seconds


class Channel:
    def __init__(self) -> None:
        self.incoming, self.outgoing = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # whatever the suite prints goes to the log
        self.answered, self.children = 0.0, 0.0

    def send(self, **message: Any) -> None:
        try:
            print(json.dumps(message), file=self.outgoing, flush=True)
        except OSError:
            os._exit(1)

    def ask(self, **message: Any) -> Any:
        self.send(**message)
        answer = self.incoming.readline()
        if not answer:  # the gate has gone
            os._exit(1)
        self.answered, self.children = time.monotonic(), children_seconds()
        return json.loads(answer)

    def report(self, seconds: list[float]) -> int:
        """Say what a turn took and when it was, and get the number of calls in the next."""
        span, spawned = [self.answered, time.monotonic()], children_seconds() > self.children
        return self.ask(event="time", seconds=seconds, span=span, spawned=spawned)
