"""The commands. Each imports its libraries when it runs, so that `--help` is quick."""

import errno
from collections import Counter
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from cfsolve.cli.audit import audit, report, verify
from cfsolve.cli.compiling import compile_search
from cfsolve.cli.demo import demo
from cfsolve.cli.explain import explain
from cfsolve.cli.init import init
from cfsolve.cli.lime import lime, pick
from cfsolve.cli.notice import notice
from cfsolve.cli.output import BAD_INPUT, announcements, warn
from cfsolve.cli.reasons import reasons
from cfsolve.cli.recheck import recheck
from cfsolve.errors import CfsolveError, UsageError


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            with announcements():
                return super().invoke(ctx)
        except (CfsolveError, OSError) as error:
            if getattr(error, "errno", None) == errno.EPIPE:
                raise  # typer ends quietly when the reader has gone
            warn(f"Error: {error}")
            raise typer.Exit(BAD_INPUT) from None

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """Refuse a repeated option, of which typer would keep the last in silence."""
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None:
            lenient = command.context_class(command, parent=ctx, resilient_parsing=True)
            _, _, given = command.make_parser(lenient).parse_args(list(rest))
            for option, count in Counter(given).items():
                if count > 1 and not option.multiple:
                    names = " or ".join([*option.opts, *option.secondary_opts])
                    raise UsageError(f"{names} is given {count} times. Give it once.")
        return name, command, rest


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(demo)
app.command()(init)
app.command()(explain)
app.command()(reasons)
app.command()(notice)
app.command()(audit)
app.command()(verify)
app.command()(recheck)
app.command()(report)
app.command()(lime)
app.command()(pick)
app.command("compile")(compile_search)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import distributions

        versions = (each.version for each in distributions(name="cfsolve"))
        print("cfsolve", next(versions, "(not installed)"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    """The smallest real change that gets a different decision from a model, with proof.

    Start with `cfsolve demo`.
    """
