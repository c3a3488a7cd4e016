"""The `testbench` command. Commands import what they need when run, so that help is instant."""

import errno
import sys
import warnings
from typing import Any

import click

import testbench
from testbench.base.errors import InputError, WorkerLost, suggest
from testbench.cli.advise import advise
from testbench.cli.animate import animate
from testbench.cli.converge import converge
from testbench.cli.demo import demo
from testbench.cli.energy import energy
from testbench.cli.gate import gate
from testbench.cli.gci import gci
from testbench.cli.listing import listing
from testbench.cli.mms import mms
from testbench.cli.report import report
from testbench.cli.solve import solve
from testbench.cli.stability import stability
from testbench.cli.verify import verify

BAD_INPUT = 2
INTERRUPTED = 130


def _refuse_repeats(ctx: click.Context, args: list[str]) -> None:
    """Left alone, click would keep the last value and drop the others without a word."""
    given = ctx.command.make_parser(ctx).parse_args(list(args))[2]
    for option in given:
        single = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
        if single and given.count(option) > 1:
            ctx.fail(f"{option.opts[0]} is given {given.count(option)} times. Give it once.")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in self.commands and not args[0].startswith("-"):
            ctx.fail(f"unknown command '{args[0]}'. {suggest(args[0], self.commands)}")
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(click.Context(command, ctx, name), rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda text, *_: click.echo(f"Warning: {text}", err=True)
                return super().invoke(ctx)
        except (InputError, WorkerLost) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(BAD_INPUT if isinstance(error, InputError) else 1)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            click.echo("Error: the disk is full. Make room, or move TESTBENCH_CACHE.", err=True)
            ctx.exit(1)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(testbench.__version__, prog_name="testbench")
def main() -> None:
    """Is this numerical solution right, and what did it cost?

    A CASE is a problem to solve. Give a built-in one's name (see `testbench list`), the path of a
    case file, or FILE.py:NAME for a case that is defined in Python. The exit status is 0 if every
    check holds, 1 if a check failed or is undecided or a run failed, and 2 for bad input.
    """
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a narrow code page must not turn a ± into a crash
            stream.reconfigure(errors="replace")


for command in (
    report,
    listing,
    solve,
    advise,
    converge,
    stability,
    energy,
    verify,
    mms,
    gci,
    demo,
    animate,
    gate,
):
    main.add_command(command)
