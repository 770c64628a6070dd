"""`--with`, on the real engine, against a password-protected mirror on loopback."""

import io
import logging
import os
import shutil
from urllib.parse import quote

import pytest

from lockedroom import InputError
from lockedroom.runtime.docker.engine import connect
from lockedroom.runtime.docker.image import derived_tag, ensure_image
from lockedroom.runtime.docker.mirrors import read_mirrors
from lockedroom.runtime.docker.packages import PACKAGES_LABEL, parse_packages
from tests.support.helpers import write_files
from tests.support.package_server import PackageServer

PASSWORD = f"p@ss/{os.urandom(8).hex()}"
# Every form of the password holds this, but for the one in base64.
RANDOM_PART = PASSWORD[5:]


def build(api, base, command):
    tag = f"lockedroom-test:{os.urandom(4).hex()}"
    dockerfile = f"FROM {base}\nUSER 0\nRUN {command} # {tag}"
    options = {"network_mode": "none", "rm": True, "forcerm": True, "decode": True}
    log = api.build(fileobj=io.BytesIO(dockerfile.encode()), tag=tag, **options)
    assert not [event for event in log if "error" in event]
    return tag


@pytest.fixture(scope="module")
def base(api):
    """An image with pip and npm, whose apt source names a server that is not there."""
    with_pip = ensure_image(connect(), None, ["apt:python3-pip"])
    tools = ensure_image(connect(), with_pip.name, ["apt:npm"])
    source = "deb [trusted=yes] http://127.0.0.1:1/debian test/"
    command = f"rm -f /etc/apt/sources.list.d/*; echo '{source}' >/etc/apt/sources.list"
    tag = build(api, tools.name, command)
    yield tag
    api.remove_image(tag, force=True)


@pytest.fixture
def mirror(tmp_path, monkeypatch, caplog):
    """The server, with apt, pip and npm on this machine set up to use it and nothing else."""
    server = PackageServer(f"ada:{PASSWORD}")
    url = f"http://ada:{quote(PASSWORD, safe='')}@{server.address}"
    files = {
        "pip.conf": f"[global]\nindex-url = {url}/simple\nextra-index-url =\n",
        "npmrc": f"registry=http://{server.address}/npm/\n//{server.address}/:_auth=${{LOGIN}}\n",
    }
    write_files(tmp_path, files)
    for name in list(os.environ):
        if name.lower().startswith(("pip_", "npm_config_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("NPM_CONFIG_USERCONFIG", str(tmp_path / "npmrc"))
    monkeypatch.setenv("LOGIN", server.basic)
    monkeypatch.setenv("LOCKEDROOM_APT_MIRROR", f"{url}/debian")
    caplog.set_level(logging.DEBUG, "lockedroom")
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def name(api):
    """A package's name that no other test uses. Images that hold it are removed."""
    name = f"tiny{os.urandom(4).hex()}"
    yield name
    for image in made_with(api, name):
        api.remove_image(image, force=True)


def made_with(api, name):
    """The ids of all images and containers, named or not, that a build with `name` made."""
    everything = [*api.images(all=True), *api.containers(all=True)]
    return [e["Id"] for e in everything if name in (e["Labels"] or {}).get(PACKAGES_LABEL, "")]


def test_packages_work_in_the_sandbox_and_no_credential_is_kept(
    start, folder, api, base, mirror, name, caplog
):
    mirror.add_wheel(name, "1.0")
    mirror.add_wheel(name, "2.0")
    mirror.add_npm(f"@scope/{name}", "npm-tool")
    mirror.add_deb("apt-tool")
    packages = [f"pip:{name}==1.0", f"npm:@scope/{name}@1", "apt:apt-tool"]

    shell = start(folder, image=base, packages=packages)

    result = shell.run(
        f"id -u; grep -owE 'lo|eth0' /proc/net/dev; {name}; npm-tool; apt-tool;"
        f"node -p 'require(\"@scope/{name}\")';"
        f"for python in python python3; do $python -c 'import {name}; {name}.main()'; done"
    )
    expected = ["65534", "lo", "1.0", "from npm", "from apt", "required", "1.0", "1.0"]
    assert result.stdout.splitlines() == expected, result.stderr
    shell.close()

    mirror.pages.clear()
    image = ensure_image(connect(), base, [*reversed(packages), *packages])
    assert made_with(api, name) == [image.id]
    assert f"Successfully installed {name}-1.0" in caplog.text
    described = f"{api.inspect_image(image.id)} {api.history(image.id)} {caplog.text}"
    assert RANDOM_PART not in described and mirror.basic not in described
    found, previous = set(), b""
    needles = {RANDOM_PART, mirror.basic, f"{name}:main"}
    for chunk in api.get_image(image.id):
        window, previous = previous[-100:] + chunk, chunk
        found |= {needle for needle in needles if needle.encode() in window}
    # The last shows that the saved layers are not compressed, and so can be searched.
    assert found == {f"{name}:main"}


@pytest.mark.parametrize("kind", ["apt", "pip", "npm"])
def test_unknown_package_leaves_nothing(api, base, mirror, name, kind, caplog):
    mirror.add_deb("apt-tool")
    with pytest.raises(InputError, match=f"(?s){kind}:{name}.*{name}.*Check the names") as raised:
        ensure_image(connect(), base, [f"{kind}:{name}"])
    assert RANDOM_PART not in f"{raised.value} {caplog.text}"
    assert made_with(api, name) == []


def test_package_that_saves_a_credential_is_refused(api, base, mirror, name):
    mirror.add_npm(name, "npm-tool", postinstall="tee saved <$npm_config_userconfig")
    with pytest.raises(InputError, match=f"saved in .*{name}/saved"):
        ensure_image(connect(), base, [f"npm:{name}"])
    assert made_with(api, name) == []


def test_credential_that_a_package_prints_is_hidden(base, mirror, name, caplog):
    mirror.add_npm(name, "npm-tool", postinstall="cat $npm_config_userconfig; exit 1")
    with pytest.raises(InputError) as raised:
        ensure_image(connect(), base, [f"npm:{name}"])
    assert '_auth="***"' in caplog.text
    assert mirror.basic not in f"{raised.value} {caplog.text}"


@pytest.mark.parametrize(
    ("program", "message"), [("apt-get", "has no apt-get"), ("python3", "need python3")]
)
def test_image_that_cannot_take_packages(api, name, program, message):
    tag = build(api, ensure_image(connect()).name, f"rm /usr/bin/{program}")
    try:
        with pytest.raises(InputError, match=message):
            ensure_image(connect(), tag, [f"apt:{name}"])
        assert made_with(api, name) == []
    finally:
        api.remove_image(tag, force=True)


def test_tag_follows_the_base_and_the_set_of_packages():
    def tag(base, *specs):
        return derived_tag(base, parse_packages(specs))

    usual = tag("a", "pip:my-lib", "apt:jq")
    assert tag("a", "apt:jq", "pip:My_Lib", "apt:jq") == usual
    assert tag("b", "pip:my-lib", "apt:jq") != usual
    assert tag("a", "pip:my-lib==1", "apt:jq") != usual


def test_good_specs():
    specs = ["apt:g++", "apt:jq=1:1.6-2~b", "npm:@a/b", "npm:x@^1.2", "pip:foo[a,b]<3,>=2"]
    assert [str(package) for package in parse_packages(specs)] == specs


@pytest.mark.parametrize(
    "spec",
    [
        *["pandas", "gem:rails", "pip:", "apt:jq\nRUN id", "apt:jq;id", "apt:$(id)", "apt:bash-"],
        *["apt:-oA=b", "apt:./a.deb", "pip:--pre", "pip:a b", "pip:a\n", "pip:a.whl", "pip:."],
        *["pip:a @ http://ada:hunter2@localhost/a", "pip:a; os_name=='x'", "pip:a===/b"],
        *["npm:--force", "npm:user/repo", "npm:a@file:b", "npm:a@..", "npm:a.tgz"],
    ],
)
def test_bad_spec(spec):
    with pytest.raises(InputError, match=r"--with cannot be .* as in") as raised:
        parse_packages([spec])
    assert "hunter2" not in str(raised.value)


@pytest.mark.slow
def test_proxies_certificates_and_login_files_are_read(mirror, tmp_path, monkeypatch):
    files = {
        "ca.pem": "my authority",
        "netrc": "machine index.test login ada password from-netrc\n",
        "auth.conf": "machine apt.test/debian login bo password from-apt\n",
        "apt.conf": f'Dir::Etc::netrc "{tmp_path}/auth.conf"; Acquire::http::Proxy "http://p.test";',
        "npmrc": "registry=http://npm.test/\n//other.test/:_authToken=unrelated\n",
    }
    write_files(tmp_path, files)
    variables = {
        "PIP_INDEX_URL": "http://index.test/simple",
        "PIP_CERT": tmp_path / "ca.pem",
        "NETRC": tmp_path / "netrc",
        "APT_CONFIG": tmp_path / "apt.conf",
        "LOCKEDROOM_APT_MIRROR": "http://apt.test/debian",
        "HTTPS_PROXY": "cy:from-proxy@proxy.test:3128",
    }
    for variable, value in variables.items():
        monkeypatch.setenv(variable, str(value))

    apt, pip, npm = read_mirrors(["apt", "pip", "npm"]).values()

    assert pip.env["PIP_INDEX_URL"] == "http://ada:from-netrc@index.test/simple"
    assert pip.files[pip.env["PIP_CERT"]] == "my authority"
    assert {"from-netrc", "from-proxy"} <= pip.secrets
    assert npm.env["https_proxy"] == variables["HTTPS_PROXY"]
    assert "unrelated" not in str(npm.files)
    if shutil.which("apt-config"):
        assert "machine http://apt.test/debian login bo password from-apt\n" in apt.files.values()
        assert 'Acquire::http::Proxy "http://p.test";' in apt.files[apt.env["APT_CONFIG"]]


@pytest.mark.slow
def test_local_index_is_not_replaced_by_the_public_one(monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "file:///wheels")
    with pytest.raises(InputError, match="local folder"):
        read_mirrors(["pip"])
