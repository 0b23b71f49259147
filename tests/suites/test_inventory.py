import pytest

from device_agents.contract import DeviceSpec
from device_agents.errors import UsageError
from orchestrator.config.inventory import config_folder, load_inventory


@pytest.fixture
def inventory(tmp_path):
    def read(text):
        (tmp_path / "lab.yaml").write_text(text)
        return load_inventory(tmp_path / "lab.yaml")

    return read


def test_entries(inventory, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/bench")
    monkeypatch.setenv("SERIAL", "1e10")
    devices = inventory("""
Devices:
  pi5: {URL: "SSH://pi5.invalid", identity-file: ~/key, known_hosts: hosts, workdir: ~/w, lease: 1 min}
  0123456: {url: "adb://${SERIAL}", identity: 0123456, tags: 1.10}
  here: Local
  farm:
    url: devicefarm://
    filters: {attribute: OS_VERSION, operator: EQUALS, values: 14.10}
""")
    options = {"identity_file": "/home/bench/key", "known_hosts": str(tmp_path / "hosts"), "workdir": "~/w"}
    assert devices["pi5"] == DeviceSpec("pi5", "ssh://pi5.invalid", (), {**options, "lease": 60})
    assert devices["0123456"] == DeviceSpec("0123456", "adb://1e10", ("1.10",), {"identity": "0123456"})
    assert devices["here"].url == "local"
    assert devices["farm"].options["filters"][0]["values"] == ("14.10",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("devices:\n  pi:\n    url: local\n    workdri: /w", r"lab.yaml:4: devices.pi.workdri: .* `workdir`"),
        ("devices:\n  pi: local\n  PI: local", ":3: devices.PI: repeats the name on line 2"),
        ("devices:\n  pi: {tags: a}", ":2: devices.pi: has no `url`"),
        ("devices:\n  pi: shh://pi", ":2: devices.pi: .* not a device URL"),
        ("devices:\n  f: {url: 'devicefarm://', filters: {attribute: ARN}}", "has no `operator`"),
        ("devices: [pi]", "found a list"),
    ],
)
def test_mistakes(inventory, text, message):
    with pytest.raises(UsageError, match=message):
        inventory(text)


def test_a_password_is_not_repeated(inventory):
    with pytest.raises(UsageError, match="password") as caught:
        inventory("devices: {pi: 'ssh://bench:hunter2@pi.invalid'}")
    assert "hunter2" not in str(caught.value)


def test_lookup_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    assert load_inventory(None) == {}
    config_folder().mkdir(parents=True)
    for name, path in (("user", config_folder() / "devices.yaml"), ("here", tmp_path / "devices.yaml")):
        path.write_text(f"devices: {{{name}: local}}")
        assert list(load_inventory(None)) == [name]
    monkeypatch.setenv("ORCHESTRATE_DEVICES", "named.yaml")
    with pytest.raises(UsageError, match="ORCHESTRATE_DEVICES"):
        load_inventory(None)
    (tmp_path / "named.yaml").write_text("devices: {named: local}")
    assert list(load_inventory(None)) == ["named"]
    assert list(load_inventory(tmp_path / "devices.yaml")) == ["here"]
