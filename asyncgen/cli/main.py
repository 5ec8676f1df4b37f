"""The commands. Their imports are lazy, so that each loads only what it runs."""

import gc
import os
import sys

import typer

from asyncgen.cli.check import check
from asyncgen.cli.gemm import gemm
from asyncgen.cli.optimize import optimize
from asyncgen.cli.options import INVALID, complain
from asyncgen.cli.remarks import remarks
from asyncgen.cli.report import report
from asyncgen.cli.schedule import schedule
from asyncgen.cli.tune import tune
from asyncgen.errors import AsyncgenError

_OBJECTS_BETWEEN_COLLECTIONS = 200_000

app = typer.Typer(
    help="Schedule, check and explain AMD GPU assembly.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (schedule, check, remarks, report, optimize, gemm, tune):
    app.command()(command)


def main() -> None:
    # Little of what a command makes is cyclic garbage, so looking for it often is wasted time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        app(prog_name="asyncgen")
    except (AsyncgenError, OSError) as error:
        complain(error)
        # Python would otherwise try the failed write again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sys.exit(INVALID)
    finally:
        gc.freeze()  # Nor need it look once more on the way out.
