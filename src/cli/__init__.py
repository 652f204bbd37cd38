"""The command line. Commands import what they need when they run, so that --help is instant."""

from __future__ import annotations

import warnings
from typing import Any

import click

from slimboost.cli import compare, compress, convert, inspect, train
from slimboost.errors import SlimboostError


class _Mistake(click.ClickException):
    exit_code = 2  # 1 is kept for a broken limit


class _Commands(click.Group):
    """Gives a user's mistake one line and no traceback, and a warning one line too."""

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: click.echo(f"Warning: {text}", err=True)
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # click leaves quietly
            except SlimboostError as error:
                raise _Mistake(str(error)) from error
            except OSError as error:
                named = error.filename and error.strerror
                raise _Mistake(
                    f"{error.filename}: {error.strerror}." if named else str(error)
                ) from error
            except KeyboardInterrupt:
                click.echo("\nInterrupted.", err=True)
                ctx.exit(130)


@click.group(
    cls=_Commands,
    commands=[compress.command, inspect.command, convert.command, compare.command, train.command],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""\b
Examples:
  slimboost inspect model.txt
  slimboost compress model.txt train.csv --target label --eval valid.csv -o small.txt
  slimboost compare model.txt small.txt test.csv --target label --max-loss 1%""",
)
@click.version_option(package_name="slimboost")
def main() -> None:
    """Shrink a trained LightGBM, XGBoost or CatBoost model and keep its format."""
