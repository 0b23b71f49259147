"""What a user's ~/.ssh means, against a real sshd."""

import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from device_agents.contract import DeviceSpec
from device_agents.errors import DeviceError, TransportError
from device_agents.shell import open_shell_agent
from tests.support.device_fixtures import routes
from tests.support.lab.process import free_port, new_ssh_key, program, serve
from tests.support.lab.sshd import start_sshd


@pytest.fixture
def dot_ssh(sshd, tmp_path, monkeypatch):
    """The home of a user who can already log in."""
    folder = tmp_path / "home/.ssh"
    folder.mkdir(parents=True)
    shutil.copy(sshd.identity_file, folder / "id_ed25519")
    shutil.copy(sshd.known_hosts, folder / "known_hosts")
    monkeypatch.setenv("HOME", str(folder.parent))
    return folder


def say_hello(url, **options):
    with closing(open_shell_agent(DeviceSpec("pi", url, options=options))) as agent:
        return agent.run("echo hello").stdout


def test_an_alias_from_an_included_file_with_a_hashed_host_key(sshd, dot_ssh):
    (dot_ssh / "id_ed25519").rename(dot_ssh / "lab key")
    (dot_ssh / "config").write_text("Include *.conf\nHost other\n  Port 1\n")
    (dot_ssh / "lab.conf").write_text(
        f"Host Pi5\n  HostName 127.0.0.1\n  Port {sshd.port}\n  User {sshd.user}\n"
        '  IdentityFile "~/.ssh/lab key"\n'
    )
    subprocess.run(
        [program("ssh-keygen"), "-H", "-f", dot_ssh / "known_hosts"], check=True, capture_output=True
    )
    with (dot_ssh / "known_hosts").open("a") as known_hosts:
        known_hosts.write("@cert-authority *.example ssh-ed25519 AAAA\nnonsense\n")
    assert say_hello("ssh://Pi5") == "hello\n"


@routes("openssh")
@pytest.mark.parametrize("way", ["ProxyJump gate", "ProxyCommand ssh {flags} -W %h:%p 127.0.0.1"])
def test_a_device_behind_a_gateway(rig, proxy, sshd, dot_ssh, way):
    """The gateway is the same server, reached through a proxy that counts the traffic."""
    with (dot_ssh / "known_hosts").open("a") as known_hosts:
        known_hosts.write(Path(rig.spec.options["known_hosts"]).read_text())
    flags = [f"-oPort={proxy.port}", f"-oUserKnownHostsFile={dot_ssh}/known_hosts", *sshd.client_flags]
    (dot_ssh / "config").write_text(
        f"Host gate\n  HostName 127.0.0.1\n  Port {proxy.port}\n"
        f"Host pi\n  HostName 127.0.0.1\n  Port {sshd.port}\n  {way.format(flags=' '.join(flags))}\n"
    )
    assert say_hello("ssh://pi") == "hello\n"
    assert proxy.bytes["down"] > 0


def test_a_key_that_only_the_agent_holds(sshd, dot_ssh, tmp_path_factory, monkeypatch):
    (dot_ssh / "id_ed25519").unlink()
    with pytest.raises(DeviceError, match=r"accepted none of the keys.*ssh-add"):
        say_hello(sshd.url)
    socket = tmp_path_factory.mktemp("a") / "s"
    with serve([program("ssh-agent"), "-D", "-a", socket], socket.with_name("agent.log")) as agent:
        agent.wait_for(socket.exists)
        monkeypatch.setenv("SSH_AUTH_SOCK", str(socket))
        subprocess.run([program("ssh-add"), sshd.identity_file], check=True, capture_output=True)
        assert say_hello(sshd.url) == "hello\n"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", r"is unknown.*ssh-keyscan -p \d+ 127.0.0.1"),
        ("*,!{name} {right}", "is unknown"),
        ("{name} {wrong}", r"has changed.*ssh-keygen -R"),
        ("{name} {right}\n@revoked * {right}", "is revoked"),
    ],
)
def test_an_untrusted_host_key_is_refused_with_the_remedy(sshd, dot_ssh, line, words):
    name, right = Path(sshd.known_hosts).read_text().strip().split(maxsplit=1)
    written = line.format(name=name, right=right, wrong=new_ssh_key(dot_ssh / "wrong"))
    (dot_ssh / "known_hosts").write_text(written)
    with pytest.raises(DeviceError, match=words) as refusal:
        say_hello(sshd.url)
    assert not isinstance(refusal.value, TransportError)
    assert (dot_ssh / "known_hosts").read_text() == written


def test_mistakes_name_their_cause(sshd, dot_ssh):
    with pytest.raises(TransportError, match=r"Cannot reach pi.*refused"):
        say_hello(f"ssh://127.0.0.1:{free_port()}")
    with pytest.raises(DeviceError, match="does not exist"):
        say_hello(sshd.url, identity_file=str(dot_ssh / "gone"))
    (dot_ssh / "config").write_text("Host *\n  ProxyJump 127.0.0.1\n")
    with pytest.raises(DeviceError, match="loop"):
        say_hello(sshd.url)


def test_a_talkative_login_shell_does_not_spoil_the_output(tmp_path):
    with start_sshd(tmp_path) as server:
        key = tmp_path / "client_key.pub"
        key.write_text(f'command="echo Welcome; eval \\"$SSH_ORIGINAL_COMMAND\\"" {key.read_text()}')
        assert server.run("echo hello").stdout == "Welcome\nhello\n"
        assert say_hello(server.url, **server.options) == "hello\n"
