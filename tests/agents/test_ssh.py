"""What a user's ~/.ssh means, against a real sshd."""

import os
import shutil
import socket
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from device_agents.contract import DeviceSpec
from device_agents.errors import DeviceError, TransportError
from device_agents.shell import open_shell_agent
from device_agents.transports.processes import Processes
from device_agents.transports.ssh.config import route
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


@contextmanager
def agent_with(key, tmp_path_factory):
    path = tmp_path_factory.mktemp("a") / "s"
    with serve([program("ssh-agent"), "-D", "-a", path], path.with_name("agent.log")) as agent:
        agent.wait_for(path.exists)
        env = {**os.environ, "SSH_AUTH_SOCK": str(path)}
        subprocess.run([program("ssh-add"), key], env=env, check=True, capture_output=True)
        yield path


def ssh_gets_in(config, url):
    command = [program("ssh"), "-F", config, "-oBatchMode=yes", url, "true"]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


RIGHT, WRONG = "HostName 127.0.0.1\nPort {port}", "HostName 127.0.0.1\nPort {closed}"
KEY = "IdentityFile {folder}/key"
# Each gives ssh the test's server and a good key for ssh://pi, and only if it is read as ssh reads it.
CONFIGS = {
    "a comment that names the host": f"Host nas # not the pi\n{WRONG}\nHost pi\n{RIGHT}\n{KEY}",
    "Match in capitals": f"Match Host other\n{WRONG}\nMatch all\n{RIGHT}\n{KEY}",
    "trailing comments": f"Host pi # Ann's\n{RIGHT} # the usual\n{KEY} # it's new",
    "Match with an equals sign": f"Match host=pi\n{RIGHT}\n{KEY}",
    "Match final": f"Host pi\n{RIGHT}\nMatch final host 127.0.0.1\n{KEY}",
    "a variable": f"{RIGHT}\nIdentityFile ${{{{KEYS}}}}/key",
    "an Include under another Host": f"Host nas\nInclude {{folder}}/wrong.conf\nHost pi\n{RIGHT}\n{KEY}",
    "a jump to a numeric address": f"{KEY}\nHost pi\nProxyJump 127.0.0.1:{{port}}\nHostName localhost\n"
    "Port {port}\nHostKeyAlias [127.0.0.1]:{port}",
}


@pytest.fixture
def write_config(sshd, tmp_path, monkeypatch):
    shutil.copy(sshd.identity_file, tmp_path / "key")
    shutil.copy(sshd.known_hosts, tmp_path / "known hosts")
    monkeypatch.setenv("KEYS", str(tmp_path))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        values = {"port": sshd.port, "closed": closed.getsockname()[1], "folder": tmp_path, "user": sshd.user}
        (tmp_path / "wrong.conf").write_text(f"Host *\n{WRONG}".format(**values))

        def write(text):
            known = f'UserKnownHostsFile {tmp_path}/absent "{tmp_path}/known hosts"'
            (tmp_path / "config").write_text(f"{known}\n{text.format(**values)}\n")
            return str(tmp_path / "config")

        yield write


@pytest.mark.parametrize("name", CONFIGS)
def test_a_configuration_means_what_it_means_to_ssh(write_config, name):
    config = write_config(CONFIGS[name])
    assert ssh_gets_in(config, "ssh://pi")
    assert say_hello("ssh://pi", ssh_config=config) == "hello\n"


@pytest.mark.parametrize("has_ssh", [True, False])
def test_the_urls_user_and_port_reach_tokens_and_match(sshd, write_config, tmp_path, monkeypatch, has_ssh):
    (tmp_path / "key").rename(tmp_path / f"{sshd.user}-{sshd.port}")
    config = write_config(
        "Match user {user}\nHostName 127.0.0.1\nIdentityFile {folder}/%r-%p\nHost *\nUser other"
    )
    url = f"ssh://{sshd.user}@pi:{sshd.port}"
    assert ssh_gets_in(config, url)
    if not has_ssh:
        monkeypatch.setenv("PATH", str(tmp_path))
    assert say_hello(url, ssh_config=config, known_hosts=sshd.known_hosts) == "hello\n"


def test_every_token_of_a_key_name_is_what_ssh_makes_of_it(write_config):
    name = "/%%-%C-%d-%h-%i-%k-%L-%l-%n-%p-%r-%u"
    config = write_config(f"{RIGHT}\nIdentityFile {name}\nIdentityAgent {name}")
    [hop] = route(DeviceSpec("pi", "ssh://ann@Pi", options={"ssh_config": config}), Processes())
    assert hop.identity_files == (Path(hop.agent_socket),)  # ssh itself has filled in the agent's


@pytest.mark.parametrize("agent", ["{path}", "$OTHER", "${{OTHER}}", "none"])
def test_identity_agent_chooses_the_agent(sshd, write_config, tmp_path_factory, monkeypatch, agent):
    with agent_with(sshd.identity_file, tmp_path_factory) as path:
        monkeypatch.setenv("SSH_AUTH_SOCK" if agent == "none" else "OTHER", str(path))
        config = write_config(
            f"{RIGHT}\nIdentityFile none\nIdentityAgent {agent.replace('{path}', str(path))}"
        )
        assert ssh_gets_in(config, "ssh://pi") == (agent != "none")
        if agent == "none":
            with pytest.raises(DeviceError, match="accepted none of the keys"):
                say_hello("ssh://pi", ssh_config=config)
        else:
            assert say_hello("ssh://pi", ssh_config=config) == "hello\n"


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_a_certificate_lets_a_key_in(tmp_path, tmp_path_factory, kind):
    def keygen(*arguments):
        subprocess.run([program("ssh-keygen"), *arguments], cwd=tmp_path, check=True, capture_output=True)

    def both_get_in(*lines):
        config = tmp_path / "config"
        config.write_text("\n".join([f"UserKnownHostsFile {server.known_hosts}", *lines, ""]))
        assert ssh_gets_in(config, server.url)
        assert say_hello(server.url, ssh_config=str(config)) == "hello\n"

    with start_sshd(tmp_path) as server:
        trusted = tmp_path / "client_key.pub"
        trusted.write_text(f"cert-authority {trusted.read_text()}")
        keygen("-t", kind, "-N", "", "-f", "key", *(["-b", "2048"] if kind == "rsa" else []))
        keygen("-s", "client_key", "-I", "ann", "-n", server.user, "key.pub")
        both_get_in(f"IdentityFile {tmp_path}/key")
        with agent_with(tmp_path / "key", tmp_path_factory) as path:
            both_get_in("IdentityFile none", f"IdentityAgent {path}")
        (tmp_path / "key-cert.pub").rename(tmp_path / "signed")
        both_get_in(f"IdentityFile {tmp_path}/key", f"CertificateFile {tmp_path}/signed")
        with agent_with(tmp_path / "key", tmp_path_factory) as path:
            both_get_in("IdentityFile none", f"IdentityAgent {path}", f"CertificateFile {tmp_path}/signed")


def test_an_agent_that_never_answers_is_no_refusal(write_config, tmp_path_factory):
    path = tmp_path_factory.mktemp("a") / "s"
    config = write_config(f"{RIGHT}\nIdentityFile none\nIdentityAgent {path}")
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(str(path))
        silent.listen()
        spec = DeviceSpec("pi", "ssh://pi", options={"ssh_config": config})
        with closing(open_shell_agent(spec)) as agent, pytest.raises(TransportError, match="no answer"):
            agent.run("true", 0.5)


def test_a_key_that_only_the_agent_holds(sshd, dot_ssh, tmp_path_factory, monkeypatch):
    (dot_ssh / "id_ed25519").unlink()
    with pytest.raises(DeviceError, match=r"accepted none of the keys.*ssh-add"):
        say_hello(sshd.url)
    with agent_with(sshd.identity_file, tmp_path_factory) as path:
        monkeypatch.setenv("SSH_AUTH_SOCK", str(path))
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
    (dot_ssh / "config").write_text("Prot 22\n")
    with pytest.raises(DeviceError, match="line 1: Bad configuration option: prot"):
        say_hello(sshd.url)
    (dot_ssh / "config").write_text("Host *\n  ProxyJump 127.0.0.1\n")
    with pytest.raises(DeviceError, match="loop"):
        say_hello(sshd.url)


def test_a_talkative_login_shell_does_not_spoil_the_output(tmp_path):
    with start_sshd(tmp_path) as server:
        key = tmp_path / "client_key.pub"
        key.write_text(f'command="echo Welcome; eval \\"$SSH_ORIGINAL_COMMAND\\"" {key.read_text()}')
        assert server.run("echo hello").stdout == "Welcome\nhello\n"
        assert say_hello(server.url, **server.options) == "hello\n"
