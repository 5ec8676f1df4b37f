"""Where a context's text goes."""

import contextlib
import io
import os
import stat
from collections.abc import Iterator
from typing import IO, Protocol

lazy import anyio
lazy from anyio.abc import ByteSendStream

from asyncgen.errors import AsyncgenError


class Writable(Protocol):
    def write(self, text: str, /) -> object: ...


class Sendable(Protocol):
    async def send(self, item: str, /) -> None: ...

    async def aclose(self) -> None: ...


type Destination = str | os.PathLike[str] | Writable | Sendable | None


@contextlib.contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Write a file that appears whole when the block ends, or not at all if it raises."""
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as device:  # A pipe or terminal cannot be replaced.
            yield device
        return
    final = os.path.realpath(path)
    partial = os.path.join(os.path.dirname(final), f".asyncgen-{os.urandom(8).hex()}")
    try:
        with open(partial, "xb") as file:
            yield file
        if os.path.exists(final):
            os.chmod(partial, stat.S_IMODE(os.stat(final).st_mode))
        os.replace(partial, final)
    except OSError as error:
        if error.filename == partial:
            error.filename = os.fspath(path)
        raise
    finally:
        with contextlib.suppress(OSError):
            os.unlink(partial)


class Sink:
    """Keeps the text in memory. Subclasses pass it on."""

    def __init__(self) -> None:
        self.chunks: list[str] = []

    def open(self) -> None:
        """The context's block has begun."""

    def write(self, text: str) -> None:
        self.chunks.append(text)

    async def drain(self) -> None:
        """Wait until what was written has been taken."""

    async def close(self, error: BaseException | None) -> None:
        """The block has ended, cleanly if `error` is None."""


class PathSink(Sink):
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._writing = whole_file(path)
        self._file: IO[bytes] | None = None

    def open(self) -> None:
        self._file = self._writing.__enter__()

    def write(self, text: str) -> None:
        if self._file is None:
            raise AsyncgenError("a context that writes to a path needs `async with Context(...)`")
        self._file.write(text.encode())

    async def close(self, error: BaseException | None) -> None:
        if error is None:
            self._writing.__exit__(None, None, None)
        else:
            with contextlib.suppress(OSError):  # The first cause is the one to report.
                self._writing.__exit__(type(error), error, error.__traceback__)


class FileSink(Sink):
    """The file stays open: it is the user's."""

    def __init__(self, file: Writable) -> None:
        self._file = file

    def write(self, text: str) -> None:
        self._file.write(text)

    async def close(self, error: BaseException | None) -> None:
        if error is None and hasattr(self._file, "flush"):
            self._file.flush()


class StreamSink(Sink):
    """Sends whole lines, and closes the stream at the end so that its receiver stops."""

    def __init__(self, stream: Sendable) -> None:
        super().__init__()
        self._stream = stream
        self._bytes = stream if isinstance(stream, ByteSendStream) else None

    async def drain(self) -> None:
        if self.chunks:
            text, self.chunks = "".join(self.chunks), []
            await (self._bytes.send(text.encode()) if self._bytes else self._stream.send(text))

    async def close(self, error: BaseException | None) -> None:
        with anyio.CancelScope(shield=True):
            await self._stream.aclose()


def sink_for(destination: Destination) -> Sink:
    if destination is None:
        return Sink()
    if isinstance(destination, str | os.PathLike):
        return PathSink(destination)
    if hasattr(destination, "write") and not isinstance(
        destination, io.RawIOBase | io.BufferedIOBase
    ):
        return FileSink(destination)  # type: ignore[arg-type]
    if hasattr(destination, "send"):
        return StreamSink(destination)
    raise AsyncgenError(f"a sink is a path, a text file or a send stream, not {destination!r}")
