"""Turns LLVM's description of an opcode into traits, roles, counters and implicit registers."""

import functools
import re

from asyncgen.isa.targets import Target
from tools.llvm_tools import Opcode, opcodes, pseudos_by_closeness

# Bit positions in LLVM 22's AMDGPU instruction flags.
_FLAGS = {
    "salu": 0, "valu": 1, "sopk": 5, "sopp": 6, "vop3": 10, "sdwa": 14, "dpp": 15, "trans": 16,
    "mubuf": 17, "mtbuf": 18, "smem": 19, "flat": 24, "ds": 25, "vopd3": 30, "vm_cnt": 32,
    "lgkm_cnt": 34, "tensor_cnt": 38, "async_cnt": 41, "global": 51, "mai": 54, "dot": 55,
    "scratch": 56, "no_return": 57, "wmma": 59, "swmmac": 63,
}  # fmt: skip
# LLVM numbers its operand names, and installs no header for them. These opcodes give them away.
_NAMED_OPERANDS = {
    "BUFFER_LOAD_DWORD_OFFEN_gfx90a": "data addr base offset offset",
    "DS_WRITE2_B32_vi": "addr data data1",
    "GLOBAL_LOAD_DWORD_SADDR_vi": "- base",
    "S_STORE_DWORD_IMM_vi": "data base",
    "V_PK_FMA_F16_vi": "- src0_modifiers src0 - src1 src2_modifiers src2 - op_sel",
}
_REGISTERS = {"FLAT_SCR": "flat_scratch"}

_TRAITS_BY_NAME = {
    "compare": r"v_cmp",
    "cache": r"(buffer|global)_(wb|inv|gl\d)|s_dcache|s_atc_probe|\w+_prefetch_(b8|inst|data)",
    "gds": r"ds_(gws|ordered_count)",
    "branch": r"s_branch|s_cbranch_(?!._fork|join)",
    "conditional": r"s_cbranch_(?!._fork|join)",
    "jump": r"s_(set_?pc|add_pc|rfe|cbranch_(._fork|join))",
    "call": r"s_(swap_?pc|call)",
    "end": r"s_endpgm",
    "barrier": r"s_barrier($|_signal|_wait)",
    "wait": r"s_waitcnt$|s_wait_(\w+cnt|idle)$",
    "nop": r"s_nop",
    "indirect": r"[sv]_(movrel|swaprel)|s_set_gpr_idx_(on|idx|mode)|s_set_vgpr_msb",
    "dual": r"v_dual_",
}

# Where the tables depart from LLVM's descriptions, or add to them. Each is a pattern of mnemonics.
CORRECTIONS = {
    # LLVM lists M0 for every DS opcode, as GPUs before gfx9 needed. Only these read it.
    "DS that reads M0": r"ds_(gws|ordered_count|append|consume)|ds_\w+_addtid",
    # An SDWA compare writes only the pair that it names, but some rows claim VCC as well.
    "no VCC write with SDWA": r"v_cmp",
    # LLVM lists the first operand as a source.
    "writes its first operand": r"s_movreld|v_movrels?d",
    # LLVM does not tie these destinations to a source, though the old value can survive.
    "keeps its destination": (
        r"s_cmov|v_cvt_pkaccum|v_cvt_scalef32_sr_pk_fp4|t?buffer_load_\w*d16\w*_x$"
    ),
    # Its encodings with modifiers do not tie the destination that it adds to.
    "always accumulates": r"v_pk_fmac_f16",
    # The old destination is an input. For other tied destinations it is only kept.
    "computes from its destination": (
        r".*(mac_|dot\d(c|acc)_|swap|atomic)|s_(addk|mulk)_|ds_bvh_stack"
    ),
    # LLVM marks these as both loads and stores, and most as VALU.
    "reads LDS into memory": r"\w+_store_(lds|\w*from_lds)",
    # LLVM marks these as memory accesses only to keep them in order.
    "touches no memory": r"s_mem(real)?time|ds_(gws|nop)",
    # LLVM describes this operand as a float, but its assembler reads an integer.
    "src1 is a 16-bit integer": r"v_(cmpx?_class|ldexp)_f16",
    # The assembler's own list of opcodes that read one scalar value where others read two.
    "one scalar value": r"v_(lshl|lshr|ashr)rev_[bi]64",
}
# With FP8 in either input, these take twice as many passes. LLVM decides that in code.
_F8F6F4_PASSES = {"v_mfma.*16x16x128": 4, "v_mfma.*32x32x64": 8, "v_wmma.*16x16x128": 2}
_SCALAR_MESSAGES = r"s_sendmsg|s_get_barrier_state|s_barrier_(leave|signal_isfirst)"


@functools.cache
def _operand_names() -> dict[int, str]:
    described = opcodes("gfx90a", _NAMED_OPERANDS)
    return {
        operand["role"]: name
        for opcode, names in _NAMED_OPERANDS.items()
        for operand, name in zip(described[opcode]["operands"], names.split(), strict=False)
        if name != "-"
    }


class Facts:
    """What one encoded opcode does on one target."""

    def __init__(self, target: Target, name: str, encoded: Opcode, to_lds: bool) -> None:
        self._target, self._name, self._encoded = target, name, encoded
        self._pseudo = [*pseudos_by_closeness(encoded), encoded][0]
        # Some encoded opcodes name no operands, and then have those of their pseudo.
        unnamed = len({operand["role"] for operand in encoded["operands"]}) == 1
        alike = len(encoded["operands"]) == len(self._pseudo["operands"])
        self._operands = (self._pseudo if unnamed and alike else encoded)["operands"]
        bits = self._pseudo["flags"] | encoded["flags"]
        self.flags = {flag for flag, bit in _FLAGS.items() if bits >> bit & 1}
        self.traits = self._traits(to_lds or "_lds" in name)

    def _is(self, correction: str) -> bool:
        return bool(re.match(CORRECTIONS[correction], self._name))

    def _traits(self, uses_lds: bool) -> set[str]:
        flags, pseudo = self.flags, self._pseudo
        traits = {trait for trait, names in _TRAITS_BY_NAME.items() if re.match(names, self._name)}
        if flags & {"mubuf", "mtbuf"}:
            traits |= {"vmem", "buffer"}
        elif "flat" in flags:
            traits |= {"vmem", *(flags & {"global", "scratch"} or {"flat"})}
        elif "tensor_cnt" in flags:
            traits.add("vmem")
        else:
            units = [unit for unit in ("smem", "ds", "salu") if unit in flags]
            traits.add(units[0] if units else "valu")
        if "valu" in traits:
            return traits | self._vector_traits()
        if "salu" in traits or "cache" in traits or self._is("touches no memory"):
            return traits
        if self._is("reads LDS into memory"):
            return traits | {"store", "from_lds"}
        if "vmem" in traits and uses_lds:
            return traits | {"load", "to_lds"}
        if "atomic" in self._name or (pseudo["loads"] and pseudo["stores"]):
            return traits | {"load", "store", "atomic"}
        return traits | {kind for kind in ("load", "store") if pseudo[f"{kind}s"]}

    def _vector_traits(self) -> set[str]:
        pseudo, arch = self._pseudo, self._target.name
        traits = self.flags & {"dot", "trans", "dpp", "sdwa"}
        if "mai" in self.flags and not self._name.startswith("v_accvgpr"):
            traits.add("mfma")
            if pseudo["dgemm"]:
                traits.add("dgemm")
            elif arch in ("gfx908", "gfx90a") or pseudo["xdl_gfx94x"]:
                traits.add("xdl")
        if self.flags & {"wmma", "swmmac"}:
            traits.add("wmma")
            if arch != "gfx1250" or pseudo["xdl_gfx1250"]:
                traits.add("xdl")
        if "dot" in traits and self._target.generation == 12:
            traits.add("xdl")
        if pseudo["writes_fp4"]:
            traits.add("partial_write")
        return traits

    def counters(self) -> list[str]:
        traits, flags = self.traits, self.flags
        split = self._target.generation == 12
        counters = []
        if flags & {"async_cnt", "tensor_cnt"}:
            counters.append("asynccnt" if "async_cnt" in flags else "tensorcnt")
        if "vmem" in traits and self._counts_as_memory():
            writes = "store" in traits and ("load" not in traits or "no_return" in flags)
            stores = writes or self._name.startswith("global_wb")
            counters.append(("storecnt" if stores else "loadcnt") if split else "vmcnt")
        if traits & {"ds", "flat"} and "lgkm_cnt" in flags:
            counters.append("dscnt" if split else "lgkmcnt")
        if "smem" in traits or re.match(_SCALAR_MESSAGES, self._name):
            counters.append("kmcnt" if split else "lgkmcnt")
        if "gds" in traits:
            counters.append("expcnt")
        translates = "smem" in traits or ("vmem" in traits and self._counts_as_memory())
        if "xcnt" in self._target.counters and translates:
            counters += [] if re.match("global_(inv|wb)", self._name) else ["xcnt"]
        return counters

    def _counts_as_memory(self) -> bool:
        if "flat" in self.flags:
            return "vm_cnt" in self.flags or bool(re.match("global_(inv|wb)", self._name))
        return "tensor_cnt" not in self.flags and not self._pseudo["invalidates"]

    def passes(self, widths: list[int]) -> int:
        """`widths` are those of its operands, in registers."""
        if ("wmma" if self._target.name == "gfx1250" else "mfma") not in self.traits:
            return 0
        for pattern, passes in _F8F6F4_PASSES.items():
            if re.match(f"{pattern}_f8f6f4", self._name):
                return passes * 2 if (8 if "mfma" in self.traits else 16) in widths[1:3] else passes
        latency: int = self._pseudo["latency"]
        return latency if "mfma" in self.traits else latency // 4

    def number_format(self, role: str, described: str) -> str:
        integer = role == "src1" and described == "f16" and self._is("src1 is a 16-bit integer")
        return "i16" if integer else described

    def bus(self) -> int:
        if "valu" not in self.traits:
            return 0
        return 1 if self._target.generation == 9 or self._is("one scalar value") else 2

    def implicit(self, which: str) -> list[str]:
        """The special registers that it "uses" or "defs" without naming them."""
        names = {_REGISTERS.get(name, name.lower()) for name in self._pseudo[f"implicit_{which}"]}
        names -= self._target.counters.keys()  # LLVM orders some counters' users this way.
        if "scratch" in self.traits and which == "uses":
            names.add("flat_scratch")
        if "ds" in self.traits and which == "uses":
            names = names | {"m0"} if self._is("DS that reads M0") else names - {"m0"}
        if "sdwa" in self.traits and which == "defs" and self._is("no VCC write with SDWA"):
            names.discard("vcc")
        if self._target.wave_size == 32 and "vcc" in names:
            names = names - {"vcc"} | {"vcc_lo"}
        return sorted(names)

    def field(self, name: str) -> int | None:
        """Where the encoded opcode has the operand of this name."""
        names = [_operand_names().get(operand["role"]) for operand in self._operands]
        return names.index(name) if name in names else None

    def partial_write_bits(self) -> list[tuple[int, int]]:
        """The (field, bit) pairs that make LLVM treat its write as partial."""
        pairs = [("src0_modifiers", 8)] + [("src2_modifiers", 4)] * self._pseudo["writes_fp8"]
        names = {_operand_names().get(operand["role"]) for operand in self._pseudo["operands"]}
        fields = [(self.field(name), bit) for name, bit in pairs if "op_sel" in names]
        return [(field, bit) for field, bit in fields if field is not None]

    def roles(self, fields: list[set[int]], second_half: int) -> list[tuple[str, str]]:
        """The role and access of each operand, given the fields that each one sets."""
        claimed = set().union(*fields)
        roles: list[tuple[str, str]] = []
        for index, own in enumerate(fields):
            access = self._access(index, own, claimed)
            if second_half:
                place = index - second_half if index >= second_half else index
                role = f"src{place - 1}" if place else "dst"
            else:
                role = self._role(own, access, [role for role, _ in roles])
            roles.append((role, access))
        return roles

    def _access(self, index: int, own: set[int], claimed: set[int]) -> str:
        if not own:  # `off`, or a VCC that is only spelled out.
            return "write" if index < 2 and "vcc" in " ".join(self.implicit("defs")) else "read"
        if index == 0 and self._is("writes its first operand"):
            return "write"
        if min(own) >= self._encoded["defs"]:
            return "read"
        operands = self._operands
        others = {operands[field]["role"] for field in claimed - own}
        tied = any(
            operand["tied"] >= 0
            and opcode["operands"][operand["tied"]]["role"] == operands[min(own)]["role"]
            and operand["role"] not in others
            for opcode in (self._encoded, self._pseudo)
            for operand in opcode["operands"]
        )
        if self._is("computes from its destination" if tied else "always accumulates"):
            return "update"
        return "keep" if tied or self._is("keeps its destination") else "write"

    def _role(self, own: set[int], access: str, earlier: list[str]) -> str:
        operands = [self._operands[field] for field in sorted(own)]
        name = _operand_names().get(operands[0]["role"], "") if operands else ""
        if access == "update" and "atomic" in self.traits and "ds" not in self.traits:
            return "data"
        if access != "read":
            return "sdst" if "dst" in earlier and access == "write" else "dst"
        if name:
            return name
        if not self.traits & {"salu", "valu"}:
            return "base" if "tensor_cnt" in self.flags else "other"
        if not own:
            return "src2" if "valu" in self.traits else "src0"
        if re.match("s_(c?branch|call)", self._name) and "class" not in operands[0]:
            return "target"
        return "src0" if "salu" in self.traits and "class" in operands[0] else "other"
