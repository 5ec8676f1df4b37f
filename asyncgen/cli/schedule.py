"""`asyncgen schedule`."""

from typing import Annotated

lazy import trio

from asyncgen.cli.options import (
    COST,
    SCHEDULER,
    Arch,
    Files,
    Include,
    Output,
    Seed,
    read,
    write_program,
)
from asyncgen.errors import AsyncgenError, RaceError
lazy from asyncgen.asm.interleave import interleave
lazy from asyncgen.asm.repair import repair
lazy from asyncgen.runtime.context import Context
lazy from schedulers.policies import scheduler_maker


def schedule(
    files: Files,
    scheduler: Annotated[str, SCHEDULER] = "priority",
    cost: Annotated[str, COST] = "min-nops",
    seed: Seed = None,
    arch: Arch = None,
    include: Include = None,
    output: Output = None,
) -> None:
    """Interleave files as streams, with the nops and waits that they need.

    With one file, add what is missing and move nothing. With -o k.hsaco, assemble and link.
    """
    make = scheduler_maker(scheduler, cost)
    listings = [read(file, arch, include) for file in files]
    target = listings[0].target
    for listing in listings:
        if listing.target != target:
            raise AsyncgenError(
                f"{listings[0].name} is for {target.id}, {listing.name} for {listing.target.id}; "
                "choose one, with its features, by --arch"
            )
    text: bytes | str
    if len(listings) == 1:
        text = repair(listings[0])
    else:
        ctx = Context(target)
        if seed is not None:
            ctx.reseed(seed)
        try:
            trio.run(interleave, ctx, listings, make)
        except RaceError as error:  # Its own advice is for those who write streams in Python.
            advice = "For files, --scheduler sequential puts each after the one before"
            raise RaceError(f"{error}. {advice}") from None
        text = ctx.output()
    write_program(text, target.id, output)
