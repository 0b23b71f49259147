"""The guest's kernel and programs, from Debian's arm64 packages. The system's apt set-up is only read."""

import re
import shutil

from tests.support.lab.process import Unavailable, output_of, program

SUITE = "trixie"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
PACKAGES = ("adbd", "busybox", "dropbear-bin", "linux-perf", "mksh", "toybox")
PROGRAMS = ("adbd", "busybox", "dropbear", "dropbearkey", "mksh", "perf", "toybox")
MODULES = ("failover", "net_failover", "virtio_net")
LOADER = "ld-linux-aarch64.so.1"


def gather(work, target):
    """Fills `target` with `vmlinuz` and `root/`, using `work` for the downloads."""
    unpacked = work / "unpacked"
    for package in _download(work):
        _unpack(package, unpacked)
    root = target / "root"
    for folder in ("usr/bin", "usr/lib", "usr/modules"):
        (root / folder).mkdir(parents=True)
    shutil.copy(next(unpacked.glob("**/vmlinuz*")), target / "vmlinuz")
    for module in MODULES:
        packed = next(unpacked.glob(f"**/{module}.ko.xz"))
        output_of(program("xz"), "-d", shutil.copy(packed, root / "usr/modules"))
    _copy_programs(unpacked, root)
    (root / "lib").symlink_to("usr/lib")


def _mirror():
    listing = output_of(program("apt-get"), "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    if not listing.split():
        raise Unavailable(
            "apt knows no Debian mirror. The guest needs a Debian host, after `apt-get update`."
        )
    return listing.split()[0]


def _download(work):
    archives = work / "cache/archives"
    for folder in (work / "lists/partial", archives / "partial", work / "none"):
        folder.mkdir(parents=True)
    (work / "status").touch()
    (work / "sources.list").write_text(f"deb [arch=arm64 signed-by={KEYRING}] {_mirror()} {SUITE} main\n")
    settings = {
        "Dir::State::Lists": work / "lists",
        "Dir::State::status": work / "status",
        "Dir::State::extended_states": work / "extended_states",
        "Dir::Cache": work / "cache",
        "Dir::Etc::SourceList": work / "sources.list",
        "Dir::Etc::SourceParts": work / "none",
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Acquire::Languages": "none",
        "Acquire::Retries": 3,
    }
    private = [f"-o{name}={value}" for name, value in settings.items()]
    output_of("apt-get", *private, "update")
    output_of("apt-get", *private, "-y", "--download-only", "--no-install-recommends", "install", *PACKAGES)
    depends = output_of("apt-cache", *private, "depends", "linux-image-arm64")
    kernel = re.search(r"Depends: (linux-image-\S+)", depends)[1]
    output_of("apt-get", *private, "download", kernel, cwd=archives)
    return sorted(archives.glob("*.deb"))


def _unpack(package, unpacked):
    unpacked.mkdir(exist_ok=True)
    if package.name.startswith("linux-image"):
        wanted = ["./boot/vmlinuz*", *(f"*/{module}.ko.xz" for module in MODULES)]
        script = 'package=$1; shift; dpkg-deb --fsys-tarfile "$package" | tar -x --wildcards "$@"'
        output_of("sh", "-c", script, "sh", package, *wanted, cwd=unpacked)
    else:
        output_of("dpkg-deb", "-x", package, unpacked)


def _copy_programs(unpacked, root):
    """Copies the programs and just the libraries that they load, which keeps the boot short."""
    libraries = {path.name: path for path in unpacked.glob("usr/lib/aarch64-linux-gnu/**/*.so*")}
    needed = {LOADER}
    for name in PROGRAMS:
        source = next(filter(_is_program, sorted(unpacked.rglob(name))))
        needed |= _libraries_of(shutil.copy(source, root / "usr/bin"))
    while needed:
        copy = root / "usr/lib" / needed.pop()
        if not copy.exists():
            needed |= _libraries_of(shutil.copy(libraries[copy.name], copy))


def _is_program(path):
    return path.is_file() and not path.is_symlink() and path.read_bytes().startswith(b"\x7fELF")


def _libraries_of(elf):
    dynamic = output_of(program("readelf"), "--dynamic", elf)
    return set(re.findall(r"\(NEEDED\).*\[(.+)\]", dynamic))
