"""Unpacks the part of each download that a build uses: about a third of the whole."""

import re
import tarfile
import zipfile
from pathlib import Path

COMPILER_FILES = re.compile(r"ziglang/(zig$|LICENSE$|lib/include/)")
UNUSED_IN_SYSROOT = re.compile(
    r"/usr/(s?bin|libexec|lib64/(locale|gconv)|share/(?!licenses))|/lib(c|stdc\+\+\w*)\.a$"
)


def unpack_compiler(wheel: Path, folder: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if COMPILER_FILES.match(member.filename):
                member.filename = member.filename.removeprefix("ziglang/")
                archive.extract(member, folder)
    (folder / "zig").chmod(0o755)


def unpack_conda_package(package: Path, folder: Path) -> None:
    import zstandard

    with (
        zipfile.ZipFile(package) as outer,
        outer.open(f"pkg-{package.stem}.tar.zst") as compressed,
        tarfile.open(fileobj=zstandard.ZstdDecompressor().stream_reader(compressed), mode="r|") as archive,
    ):
        # The hash has vouched for it; and the filters that tarfile offers are missing before Python 3.11.4.
        archive.extraction_filter = lambda member, _: member
        for member in archive:
            if not UNUSED_IN_SYSROOT.search(member.name):
                archive.extract(member, folder, numeric_owner=True)
