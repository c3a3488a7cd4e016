"""The line to the gate: one JSON value a line, over what were standard input and output."""

import json
import os
from typing import Any


class Channel:
    def __init__(self) -> None:
        self.incoming, self.outgoing = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # whatever the suite prints goes to the log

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
        return json.loads(answer)
