"""How much the reader takes on. Each limit is far above any real kernel."""

FILE_BYTES = 256 << 20
LINES = 4_000_000
LINE_LENGTH = 1 << 16
"""Characters of one instruction or expression."""
NESTING = 64
"""Of brackets, of symbols defined by later symbols, and of `.include`."""
LOOP_NESTING = 256
"""Where each loop is described with all those inside it, so that depth multiplies the work."""
REPEATS = 1_000_000
"""Of one `.rept`, and of instruction words in one `.fill`."""
EXPANSION_BYTES = 32 << 20
"""What macros and `.rept` may add to a file."""
EXPANSION_SECONDS = 8
"""Of LLVM's CPU time, with one more for each MiB of input."""
