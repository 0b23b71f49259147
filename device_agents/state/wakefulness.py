"""Keeps a phone that runs on its battery from suspending: adbd holds no wake lock of its own."""

from device_agents.contract import Json, Shell

_LOCK = "cmd power set-wakelock"
_IS_LOCKED = f"{_LOCK} list 2>/dev/null | grep -q 'PARTIAL_WAKE_LOCK.*held=true'"
# The lock counts its holders, and either script may be run twice.
_ACQUIRE = f"{_IS_LOCKED} || {{ {_LOCK} acquire PARTIAL_WAKE_LOCK; {_IS_LOCKED}; }}"
_RELEASE = f"{_IS_LOCKED} && {_LOCK} release PARTIAL_WAKE_LOCK"

_TIMEOUT = "system screen_off_timeout"
_LONGEST_TIMEOUT_MS = 2**31 - 1
# The lock screen has a short timeout of its own. Only one without a PIN can be dismissed.
_WAKE_SCREEN = "input keyevent KEYCODE_WAKEUP; wm dismiss-keyguard"


class Wakefulness:
    """The agent undoes each change on release, or on the next run after a crash."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self.status: Json | None = None  # once needed: the `method` in force, or the `reason` for none

    def keep(self, state: Json) -> bool:
        """Takes a reading from before a launch. Returns whether it has changed the phone since."""
        if state.get("battery", {}).get("plugged", True):
            return False
        is_new = self.status is None
        self.status = self.status or self._hold()
        if self.status["method"] == "screen" and (is_new or state.get("screen_on") is False):
            self._shell.run(_WAKE_SCREEN)
            return True
        return False

    def _hold(self) -> Json:
        """A wake lock leaves the screen as it is, but only the newest Androids give the shell one."""
        is_held_by_another = self._shell.run(_IS_LOCKED).status == 0
        if is_held_by_another or self._shell.change("wake-lock", _ACQUIRE, _RELEASE).status == 0:
            return {"method": "wake-lock", "reason": None}
        timeout = self._shell.run(f"settings get {_TIMEOUT}").stdout.strip()
        restore = (
            f"settings put {_TIMEOUT} {timeout}" if timeout.isdecimal() else f"settings delete {_TIMEOUT}"
        )
        if timeout.isdecimal() or timeout == "null":
            done = self._shell.change("screen", f"settings put {_TIMEOUT} {_LONGEST_TIMEOUT_MS}", restore)
            if done.status == 0:
                return {"method": "screen", "reason": None}
        return {"method": None, "reason": "it lets the shell neither hold a wake lock nor keep the screen on"}
