"""The commands. Each imports its libraries when it runs, so that `--help` is quick."""

import errno
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from cfsolve.cli.audit import audit, report, verify
from cfsolve.cli.demo import demo
from cfsolve.cli.explain import explain
from cfsolve.cli.init import init
from cfsolve.cli.lime import lime, pick
from cfsolve.cli.output import BAD_INPUT, notices, warn
from cfsolve.errors import CfsolveError


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            with notices():
                return super().invoke(ctx)
        except (CfsolveError, OSError) as error:
            if getattr(error, "errno", None) == errno.EPIPE:
                raise  # typer ends quietly when the reader has gone
            warn(f"Error: {error}")
            raise typer.Exit(BAD_INPUT) from None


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
app.command()(audit)
app.command()(verify)
app.command()(report)
app.command()(lime)
app.command()(pick)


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
