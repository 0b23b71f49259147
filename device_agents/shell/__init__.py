"""The agent for every device that has a POSIX shell: local, ssh and adb."""

from device_agents.shell.agent import ShellAgent, open_shell_agent

__all__ = ["ShellAgent", "open_shell_agent"]
