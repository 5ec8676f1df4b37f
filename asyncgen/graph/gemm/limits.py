"""Refuses a configuration that cannot work, by the limit that it breaks."""

from asyncgen.errors import RegisterError
from asyncgen.graph.data import WAVE_SIZE
from asyncgen.graph.errors import ConfigurationError
from asyncgen.graph.gemm.config import Gemm, Settings, divides, settle, spell
from asyncgen.graph.mfma import mfmas
from asyncgen.graph.tiling import Path, Tiling
from asyncgen.graph.transforms.add_prefetch import buffers_for, register_sets_for
from asyncgen.kernel.resources import COMPUTE_UNITS, LARGEST_BLOCK, measure

DEEPEST_PREFETCH = 4


def check_limits(gemm: Gemm) -> Tiling:
    """The tiling of a configuration that keeps every limit. Raises ConfigurationError otherwise.

    For VGPRs it counts what the main loop surely holds. A configuration that is within a few
    registers of the limit can still run out as it is generated.
    """
    settings = settle(gemm)
    target, tile, waves = settings.target, settings.tile, settings.waves
    known = {mfma.shape: mfma for mfma in mfmas(target, settings.inputs)}
    if settings.mfma not in known:
        raise ConfigurationError(
            f"{target.name} has no {spell(settings.mfma)} MFMA of one block for {gemm.type}; "
            f"it has {', '.join(map(spell, known))}"
        )
    if waves[0] * waves[1] * WAVE_SIZE > LARGEST_BLOCK:
        raise ConfigurationError(
            f"a workgroup has at most {LARGEST_BLOCK // WAVE_SIZE} waves, not {spell(waves)}"
        )
    if not divides(tile, settings.mfma, waves):
        least = [size * count for size, count in zip(settings.mfma, (*waves, 1), strict=True)]
        raise ConfigurationError(
            f"the tile {spell(tile)} must be a multiple of {spell(least)}, which {spell(waves)} "
            f"waves cover with one {spell(settings.mfma)} MFMA each"
        )
    if gemm.prefetch > DEEPEST_PREFETCH:
        raise ConfigurationError(f"prefetch is at most {DEEPEST_PREFETCH}, not {gemm.prefetch}")
    if gemm.load_scales and "scale_A" not in settings.paths:
        raise ConfigurationError(f"{gemm.type} has no scales to load")
    tiling = Tiling(target, *settings.dimensions, waves, known[settings.mfma])
    _check_lds(gemm, settings, tiling)
    _check_registers(gemm, settings, tiling)
    return tiling


def _check_lds(gemm: Gemm, settings: Settings, tiling: Tiling) -> None:
    needed = 0
    for name, path in settings.paths.items():
        tensor = settings.tensors[name]
        if path is not Path.GLOBAL and (length := tensor.tile_shape[1]) % 4:
            raise ConfigurationError(
                f"copies to LDS move whole dwords, but a row of the tile of {name} is {length} "
                "bytes; use a deeper tile, or load it from global memory"
            )
        needed += buffers_for(path, gemm.prefetch) * tiling.buffer_size(tensor, path)
    if needed > (limit := COMPUTE_UNITS[settings.target.name].lds):
        raise ConfigurationError(
            f"the tile {spell(settings.tile)} with prefetch {gemm.prefetch} needs {needed} bytes "
            f"of LDS, and {settings.target.name} has {limit}"
        )


def _check_registers(gemm: Gemm, settings: Settings, tiling: Tiling) -> None:
    target = settings.target
    needed = {"a": tiling.accumulators * tiling.mfma.results, "v": 0, "s": 0}
    for name, path in settings.paths.items():
        tensor = settings.tensors[name]
        each = 1 if tensor.block > 1 else tiling.mfma.input_registers * tiling.parts
        step = tiling.blocks(tiling.side(tensor)) * each
        sets = register_sets_for(path, gemm.prefetch)
        if path is Path.GLOBAL:
            needed["v"] += step * tiling.steps * sets
        else:
            pieces, width = tiling.copy(tensor, path)
            needed["v"] += step + pieces + sets * pieces * width // 4
    for file, what in (("a", "accumulators"), ("v", "fragments, loads in flight and addresses")):
        if needed[file] > target.registers[file]:
            raise ConfigurationError(
                f"the tile {spell(settings.tile)} on {spell(settings.waves)} waves needs "
                f"{needed[file]} {file.upper()}GPRs for {what}, and a wave has "
                f"{target.registers[file]}"
            )
    try:
        measure(target, needed, 0, tiling.threads)
    except RegisterError as error:
        raise ConfigurationError(str(error)) from None
