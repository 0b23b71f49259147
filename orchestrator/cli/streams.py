"""Standard output and error that nobody reads. They must change neither the work nor its exit status."""

import errno
import io
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_READER_GONE = (errno.EPIPE, errno.EIO, errno.EBADF)  # `head`, a closed terminal, `>&-`


class _Unread(io.FileIO):
    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in _READER_GONE:
                raise
            return memoryview(data).nbytes


def tolerate_absent_readers() -> None:
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        stream = getattr(sys, name)
        if stream is None:
            # Otherwise the next file to be opened would get this descriptor, and with it the output.
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        if descriptor and stream is getattr(sys, f"__{name}__"):
            raw = _Unread(descriptor, "w", closefd=False)
            prompt = name == "stderr" or raw.isatty() or bool(stream and stream.write_through)
            encoding = stream.encoding if stream else "utf-8"
            text = io.TextIOWrapper(
                io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=prompt
            )
            setattr(sys, name, text)
