"""The connection to the gate: one JSON value a line, over what were standard input and output."""

import json
import os
import time
from typing import Any

from .clock import children_seconds


class Channel:
    """Takes over standard input and output, so that the suite can't disturb the messages."""

    def __init__(self) -> None:
        self.incoming = os.fdopen(os.dup(0))
        self.outgoing = os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # Whatever the suite prints goes to the log.
        self.time_at_answer = 0.0
        self.children_seconds_at_answer = 0.0

    def send(self, **message: object) -> None:
        """Send a message, whose first key must be `event`. Exit if the gate has gone."""
        try:
            print(json.dumps(message), file=self.outgoing, flush=True)
        except OSError:
            os._exit(1)

    def ask(self, **message: object) -> Any:
        """Send a message, and return the gate's answer. Exit if the gate has gone."""
        self.send(**message)
        answer = self.incoming.readline()
        if not answer:
            os._exit(1)
        self.time_at_answer = time.monotonic()
        self.children_seconds_at_answer = children_seconds()
        return json.loads(answer)

    def report_turn(self, **facts: object) -> int:
        """Say what a turn took and when it was, and return the number of calls in the next."""
        span = [self.time_at_answer, time.monotonic()]
        started_programs = children_seconds() > self.children_seconds_at_answer
        return self.ask(event="time", span=span, started_programs=started_programs, **facts)
