"""How comments and tokens are written after an instruction."""

from asyncgen.ir import pseudo
from asyncgen.ir.tokens import Token


def with_comment(text: str, comment: object) -> str:
    """A line of assembly and a comment, which stays a comment whatever it holds."""
    if type(comment) is str and comment.isprintable():
        return f"{text} // {comment}".strip()
    lines = [
        line if line.isprintable() else "".join(c if c.isprintable() else " " for c in line)
        for line in str(comment).splitlines() or [""]
    ]
    return f"{text} // {lines[0]}".strip() + "".join(f"\n// {line}".rstrip() for line in lines[1:])


def with_tokens(text: str, name: str, tokens: tuple[Token, ...]) -> str:
    """A line of assembly and its tokens, as the reader takes them back."""
    if name == pseudo.ADVANCE:
        return f"; @advance {tokens[0].name}/{len(tokens)}"
    listed = ", ".join(map(str, tokens))
    return f"; @wait_for {listed}" if name == pseudo.WAIT_FOR else f"{text} ; @lds {listed}"
