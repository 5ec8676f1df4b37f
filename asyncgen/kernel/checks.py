"""Checks of the arguments that this package's functions have in common."""

from asyncgen.errors import AsyncgenError
from asyncgen.kernel.resources import COMPUTE_UNITS
from asyncgen.runtime.context import Context


def require_context(ctx: object, what: str) -> None:
    if not isinstance(ctx, Context):
        raise AsyncgenError(f"{what} takes the context first, not {ctx!r}")


def require_gfx9(ctx: Context, what: str) -> None:
    require_context(ctx, what)
    if (name := ctx.target.name) not in COMPUTE_UNITS:
        raise AsyncgenError(f"{what} is for {', '.join(COMPUTE_UNITS)}, and not for {name}")


def check_identifier(what: str, name: object) -> None:
    if not isinstance(name, str) or not (name.isascii() and name.isidentifier()):
        raise AsyncgenError(
            f"{name!r} cannot name {what}; use letters, digits and _, and no digit first"
        )
