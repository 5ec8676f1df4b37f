"""Whether a context may issue: one thing at a time, and nothing once it has failed."""

from asyncgen.errors import AsyncgenError


class Issuing:
    """Issue within `with` this. An exception from the block leaves the program incomplete."""

    def __init__(self) -> None:
        self.refusal = ""
        """Why nothing can be issued now."""
        self._failure: BaseException | None = None

    def __enter__(self) -> None:
        self.refusal = "this context is running a schedule; yield instructions from its streams"

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.refusal, self._failure = "", error

    def check_not_failed(self) -> None:
        if self._failure is not None:
            raise AsyncgenError(
                f"this context failed with {self._failure!r}, and its program is incomplete"
            )
