"""What the user's ssh configuration says about one host. OpenSSH itself is asked, where it is installed."""

import os
import pwd
import re
import shutil
import socket
from pathlib import Path

import paramiko

from device_agents.options import SshAddress
from device_agents.transports.base import Capture
from device_agents.transports.processes import Processes

DEFAULTS = {
    "port": ["22"],
    "identityfile": ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"],
    "userknownhostsfile": ["~/.ssh/known_hosts ~/.ssh/known_hosts2"],
    "globalknownhostsfile": ["/etc/ssh/ssh_known_hosts"],
}


class Settings:
    """Keywords are in lower case. A mistake in the configuration raises ValueError."""

    def __init__(self, address: SshAddress, file: Path | None, processes: Processes) -> None:
        self._alias = address.host
        if (ssh := shutil.which("ssh")) and _account():
            self._values = _ask_openssh(ssh, address, file, processes)
        else:
            self._values = _ask_paramiko(address, file)

    def text(self, keyword: str) -> str:
        """Empty where nothing is set."""
        return self._values.get(keyword, [""])[0]

    def command(self, keyword: str) -> str | None:
        value = self.text(keyword)
        return None if value.lower() in ("", "none") else self._expand(value, r"%.")

    def files(self, keyword: str) -> tuple[Path, ...]:
        """For a keyword that is repeated. `ssh -G` leaves the tokens and variables of these as they are."""
        names = [name for name in self._values.get(keyword, []) if name.lower() != "none"]
        return tuple(_path(self._expand(name, r"%.|\$\{\w+\}")) for name in names)

    def file_list(self, keyword: str) -> tuple[Path, ...]:
        """For a keyword with several names. They come unquoted, so a space alone does not part them."""
        names = [name.strip('"') for name in re.split(r'\s+(?="?[/~])', self.text(keyword))]
        return tuple(_path(name) for name in names if name.lower() not in ("", "none", os.devnull))

    def agent_socket(self) -> str | None:
        name = self.text("identityagent") or "SSH_AUTH_SOCK"
        if name == "SSH_AUTH_SOCK" or name.startswith("$"):
            return os.environ.get(name.strip("${}"))
        return None if name == "none" else str(_path(name))

    def _expand(self, value: str, pattern: str) -> str:
        last_jump = re.sub(r".*[,@]|:\d+$", "", self.text("proxyjump"))
        meanings = {
            **{f"${{{name}}}": text for name, text in os.environ.items()},
            "%%": "%",
            "%C": self.text("controlpath"),
            "%d": str(_home()),
            "%h": self.text("hostname"),
            "%i": str(os.getuid()),
            "%j": last_jump.strip("[]"),
            "%k": self.text("hostkeyalias") or self._alias,
            "%L": socket.gethostname().partition(".")[0],
            "%l": socket.gethostname(),
            "%n": self._alias,
            "%p": self.text("port"),
            "%r": self.text("user"),
            "%u": _local_user(),
        }
        try:
            return re.sub(pattern, lambda found: meanings[found[0]], value)
        except KeyError as error:
            raise ValueError(f"{error.args[0]} in {value} has no value") from error


def _ask_openssh(
    ssh: str, address: SshAddress, file: Path | None, processes: Processes
) -> dict[str, list[str]]:
    if file is None and _home() != _account_home():
        file = _home() / ".ssh/config" if (_home() / ".ssh/config").exists() else Path(os.devnull)
    given = {"-F": file, "-l": address.user, "-p": address.port}
    flags = [word for flag, value in given.items() if value for word in (flag, str(value))]
    output, errors = Capture(), Capture()
    # The control path is not used. It is how ssh tells the value of %C, which differs among its releases.
    if processes.run([ssh, "-G", "-T", "-oControlPath=%C", *flags, "--", address.host], output, errors):
        raise ValueError("; ".join(errors.text.strip().splitlines()[-3:]))
    values: dict[str, list[str]] = {}
    for line in os.fsdecode(bytes(output.data)).splitlines():
        keyword, _, value = line.partition(" ")
        values.setdefault(keyword, []).append(value)
    return values


def _ask_paramiko(address: SshAddress, file: Path | None) -> dict[str, list[str]]:
    path = file or _home() / ".ssh/config"
    given = {"User": address.user, "Port": address.port}  # the first value of a keyword wins
    lines = [f"{keyword} {value}" for keyword, value in given.items() if value]
    lines.append(path.read_text(errors="replace") if file or path.exists() else "")
    found = paramiko.SSHConfig.from_text("\n".join(lines)).lookup(address.host)
    values = {key: value if isinstance(value, list) else [value] for key, value in found.items() if value}
    return {**DEFAULTS, "user": [_local_user()], **values}


def _home() -> Path:
    """ssh goes by the account's home alone, but a CI job's container often has its keys in another $HOME."""
    return Path.home() if (Path.home() / ".ssh").is_dir() else _account_home()


def _account_home() -> Path:
    account = _account()
    return Path(account.pw_dir) if account else Path.home()


def _local_user() -> str:
    account = _account()
    return account.pw_name if account else os.environ.get("USER", "")


def _account() -> pwd.struct_passwd | None:
    """A container may run under a user id that has none. ssh then refuses to start."""
    try:
        return pwd.getpwuid(os.getuid())
    except KeyError:
        return None


def _path(name: str) -> Path:
    """`ssh -G` has already put the account's home in place of some names' `~`."""
    if name.startswith(f"{_account_home()}/.ssh/"):
        return _home() / Path(name).relative_to(_account_home())
    return _home() / name[2:] if name.startswith("~/") else Path(os.path.expanduser(name))
