"""How each counter counts.

Source: SIInsertWaitcnts.cpp of LLVM 22. That tracks neither asynccnt nor tensorcnt. Tensor copies
are taken to complete in order, and so are asynchronous loads, as kernels that count them assume.
"""

from typing import NamedTuple

from asyncgen.ir import masks
from observers.hazards.general import SDWA_CLASS
from observers.hazards.rule import Forms

_ALL, _NONE = Forms("-pseudo"), Forms("pseudo")
_LDS, _VMEM = Forms("ds -gds"), Forms("vmem -flat")


class Facts(NamedTuple):
    """Each set of forms is read as those among them that raise the counter."""

    ordered: Forms = _NONE
    """These complete in order with one another, and the rest at any time."""
    lands_in_order: Forms = _NONE
    """These also write their registers in order, so that one may overwrite another."""
    llvm_overwrites: bool = False
    """LLVM relies on that."""
    sources: int = 0
    """If not 0, it guards those of these registers that an access reads, against being written."""
    lds: Forms = _NONE
    """These reach LDS through this counter."""
    copies: bool = False
    """They copy between memory and LDS, and other LDS accesses can overtake them."""


FACTS = {
    "vmcnt": Facts(_VMEM, _VMEM, llvm_overwrites=True, lds=_VMEM, copies=True),
    "lgkmcnt": Facts(_LDS, _LDS, lds=_ALL),
    "expcnt": Facts(sources=masks.VECTOR | masks.EXEC),
    "loadcnt": Facts(_ALL),
    "storecnt": Facts(_ALL),
    "samplecnt": Facts(_ALL),
    "bvhcnt": Facts(_ALL),
    "dscnt": Facts(_ALL, _LDS, lds=_ALL),
    "kmcnt": Facts(Forms("s_sendmsg.*")),
    "xcnt": Facts(Forms("vmem"), sources=masks.VECTOR | masks.SCALAR),
    "asynccnt": Facts(Forms("to_lds"), lds=_ALL, copies=True),
    "tensorcnt": Facts(_ALL, lds=_ALL, copies=True),
}

SUPPOSED_USES = [
    (SDWA_CLASS.forms, masks.VCC),
    (Forms("ds_nop | ds_bpermute_fi_b32 | ds_bvh_stack.*"), masks.M0),
]
"""Registers that LLVM takes these forms to use, and so waits for. Generation does too."""
