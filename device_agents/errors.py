"""Failures that a user can act on. Any other exception is a bug."""

from device_agents.host.redaction import without_secrets


class Problem(Exception):
    """A cause and the next step, shown without a traceback. Exit status 1."""

    def __init__(self, message: str, remedy: str = "") -> None:
        self.message = without_secrets(message)
        self.remedy = without_secrets(remedy)
        super().__init__(self.message, self.remedy)

    def __str__(self) -> str:
        if not self.remedy:
            return self.message
        stop = "" if self.message.endswith((".", "?", "!", "\n")) else "."
        return f"{self.message}{stop} {self.remedy}"


class UsageError(Problem):
    """Bad usage or input. Exit status 2."""


class BuildError(Problem):
    """The runner could not be fetched, built or used on this device."""


class DeviceError(Problem):
    """The device cannot do the work, and trying again won't help."""


class TransportError(DeviceError):
    """The link to the device broke or stalled; trying again may help."""


class DeviceBusy(DeviceError):
    """Another run holds the device. The message names it."""


class Cancelled(Exception):
    """The user interrupted the run."""
