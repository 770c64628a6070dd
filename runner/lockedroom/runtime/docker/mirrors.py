"""Reading the user's mirror, proxy and certificate settings for apt, pip, uv and npm.

Only settings that say how to reach packages are taken. The rest describe this machine.
"""

import ast
import importlib.util
import json
import netrc
import os
import re
import shlex
import shutil
import subprocess
import sys
from base64 import b64decode
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from lockedroom.common.errors import InputError
from lockedroom.common.logs import log
from lockedroom.runtime.docker.credentials import secrets_in

#: Where `Mirror.files` are put during a build. It is memory, so no layer holds it.
FILES_FOLDER = "/dev/shm/lockedroom"
TOOL_TIMEOUT = 60

_HTTP = ("http://", "https://")
_PIP_LOCATIONS = ("index-url", "extra-index-url", "find-links")
_PIP_OPTIONS = ("no-index", "trusted-host", "proxy", "timeout", "default-timeout", "retries")
_UV_INDEX = re.compile(r"UV_(DEFAULT_INDEX|(EXTRA_)?INDEX(_\w+)?|FIND_LINKS|INSECURE_HOST)")
_NPM_OPTION = re.compile(r"(@[^:]+:)?registry|(https-)?proxy|noproxy|strict-ssl|ca(\[\])?")
_NPM_LOGIN = re.compile(r"//([^/]+).*:(_authToken|_auth|_password|username|certfile|keyfile)")
_APT_OPTION = re.compile(r"Acquire::https?::(Proxy|Verify-Peer|Verify-Host)(::.+)?", re.IGNORECASE)
_APT_MIRRORS = {
    "Debian": "LOCKEDROOM_APT_MIRROR",
    "Debian-Security": "LOCKEDROOM_APT_SECURITY_MIRROR",
}


@dataclass(repr=False)
class Mirror:
    """The variables and files that one installer is given, and the secrets among them."""

    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    secrets: set[str] = field(default_factory=set)

    def set_variable(self, name: str, value: str) -> None:
        self.env[name] = value
        self.secrets |= secrets_in(value)

    def add_file(self, content: str, name: str) -> str:
        """Return the path that the file will have in the build."""
        self.files[f"{FILES_FOLDER}/{name}"] = content
        return f"{FILES_FOLDER}/{name}"

    def add_certificates(self, path: str, name: str) -> str:
        """Copy one of the user's PEM files, and return the path that it will have in the build."""
        try:
            content = Path(path).expanduser().read_text(errors="replace")
        except OSError as error:
            raise InputError(
                f"Cannot read the certificates in {path}: {error.strerror}. "
                "Correct the setting that names this file."
            ) from None
        for key in re.findall(r"PRIVATE KEY-----(.*?)-----END", content, re.DOTALL):
            self.secrets.update(re.findall(r"[A-Za-z0-9+/]{64}", key)[1:])
        return self.add_file(content, name)


def read_mirrors(kinds: Iterable[str]) -> dict[str, Mirror]:
    """Return the settings for each of these installers. Raises InputError."""
    mirrors = {}
    for kind in kinds:
        mirror = mirrors[kind] = Mirror()
        for name in ("http_proxy", "https_proxy", "no_proxy"):
            if value := _variable(name, name.upper()):
                mirror.set_variable(name, value)
        _READERS[kind](mirror)
    return mirrors


def _read_pip(mirror: Mirror) -> None:
    settings = _pip_settings()
    logins = [Path(os.environ.get("NETRC") or "~/.netrc").expanduser()]
    for name in _PIP_LOCATIONS:
        locations = settings.get(name, "").split()
        urls = [_with_login(url, logins) for url in locations if url.startswith(_HTTP)]
        if len(urls) < len(locations):
            # Without its index, pip would take packages of the same name from the public one.
            if name == "index-url":
                raise InputError(
                    "pip's index-url is a local folder, which an image's build cannot see. "
                    "Serve the folder over HTTP, and set PIP_INDEX_URL to its address."
                )
            log.warning(f"  Leaving out the local folders in pip's {name}.")
        if urls:
            mirror.set_variable(_pip_variable(name), " ".join(urls))
    for name in _PIP_OPTIONS:
        if name in settings:
            mirror.set_variable(_pip_variable(name), settings[name])
    bundle = _variable("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
    if bundle := settings.get("cert") or bundle:
        mirror.env["PIP_CERT"] = mirror.add_certificates(bundle, "pip-ca.pem")
    if identity := settings.get("client-cert"):
        mirror.env["PIP_CLIENT_CERT"] = mirror.add_certificates(identity, "pip-client.pem")


def _pip_settings() -> dict[str, str]:
    has_own = importlib.util.find_spec("pip") is not None
    pip = [sys.executable, "-m", "pip"] if has_own else ["pip3" if shutil.which("pip3") else "pip"]
    listed = re.findall(r"^(\S+?)\.(\S+?)=(.*)$", _ask(*pip, "config", "list"), re.MULTILINE)
    settings = {
        name: ast.literal_eval(value)
        for wanted in ("global", "install")
        for section, name, value in listed
        if section == wanted
    }
    for name, value in os.environ.items():
        if name.startswith("PIP_") and value:
            settings[name.removeprefix("PIP_").lower().replace("_", "-")] = value
    return settings


def _pip_variable(setting: str) -> str:
    return "PIP_" + setting.upper().replace("-", "_")


def _read_uv(mirror: Mirror) -> None:
    """Take uv's own variables. uv reads none of pip's settings, so its index is passed on too."""
    settings = _pip_settings()
    logins = [Path(os.environ.get("NETRC") or "~/.netrc").expanduser()]
    for name in ("index-url", "extra-index-url"):
        urls = [
            _with_login(u, logins) for u in settings.get(name, "").split() if u.startswith(_HTTP)
        ]
        if urls:
            mirror.set_variable(f"UV_{name.upper().replace('-', '_')}", " ".join(urls))
    for name, value in os.environ.items():
        if _UV_INDEX.fullmatch(name):
            mirror.set_variable(name, value)
            if name.endswith("_PASSWORD") and value:
                mirror.secrets.add(value)
    if bundle := _variable("SSL_CERT_FILE") or settings.get("cert"):
        mirror.env["SSL_CERT_FILE"] = mirror.add_certificates(bundle, "uv-ca.pem")


def _read_npm(mirror: Mirror) -> None:
    reported = json.loads(_ask("npm", "config", "list", "--json", "--global") or "{}")
    # npm hides logins from its own listing, so the files that it names are read.
    own = _variable("NPM_CONFIG_USERCONFIG", "npm_config_userconfig") or "~/.npmrc"
    files = [reported.get("globalconfig"), reported.get("userconfig") or own]
    settings = _npm_settings(Path(file).expanduser() for file in files if file)
    registries = [values[-1] for name, values in settings.items() if name.endswith("registry")]
    hosts = {_host(url) for url in (*registries, reported.get("registry") or "")}
    lines = []
    for number, (name, values) in enumerate(settings.items()):
        login = _NPM_LOGIN.fullmatch(name)
        if not (_NPM_OPTION.fullmatch(name) or (login and login[1] in hosts)):
            continue
        for value in values:
            if name.endswith(("certfile", "keyfile")):
                value = mirror.add_certificates(value, f"npm-{number}.pem")
            elif login and login[2].startswith("_"):
                mirror.secrets |= _npm_secrets(login[2], value)
            elif not login:
                mirror.secrets |= secrets_in(value)
            lines.append(f"{name}={json.dumps(value)}")
    if bundle := settings.get("cafile"):
        lines.append(f"cafile={mirror.add_certificates(bundle[-1], 'npm-ca.pem')}")
    if extra := _variable("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"):
        mirror.env["NODE_EXTRA_CA_CERTS"] = mirror.add_certificates(extra, "node-ca.pem")
    mirror.env["npm_config_userconfig"] = mirror.add_file("\n".join(lines), "npmrc")


def _npm_settings(files: Iterable[Path]) -> dict[str, list[str]]:
    """Return each setting's values. Only a name that ends in `[]` has more than one."""
    settings: dict[str, list[str]] = {}
    for file in filter(os.path.isfile, files):
        text = os.path.expandvars(file.read_text(errors="replace"))
        for name, raw in re.findall(r"^[ \t]*([^\s;#=]+)[ \t]*=(.*)$", text, re.MULTILINE):
            earlier = settings.get(name, []) if name.endswith("[]") else []
            settings[name] = [*earlier, _ini_value(raw.strip())]
    for variable, value in os.environ.items():
        if variable.lower().startswith("npm_config_") and value:
            name = variable[len("npm_config_") :]
            settings[name if name.startswith("//") else name.lower().replace("_", "-")] = [value]
    return {name: values for name, values in settings.items() if values[-1] not in ("", "null")}


def _ini_value(raw: str) -> str:
    if raw.startswith(("'", '"')):
        with suppress(ValueError):
            return str(json.loads(raw))
        return raw[1:-1]
    return re.split("[;#]", raw)[0].strip()


def _npm_secrets(setting: str, value: str) -> set[str]:
    secrets = {value}
    with suppress(ValueError):
        if setting == "_password":
            secrets.add(b64decode(value).decode())
        elif setting == "_auth":
            secrets.add(b64decode(value).decode().partition(":")[2])
    return secrets - {""}


def _read_apt(mirror: Mirror) -> None:
    dumped = _ask("apt-config", "dump", "--no-empty", "--format", "%f=%v%n", "Acquire")
    lines = []
    bundle = _variable("SSL_CERT_FILE")
    for name, _, value in (line.partition("=") for line in dumped.splitlines()):
        if _APT_OPTION.fullmatch(name):
            lines.append(f'{name} "{value}";')
            mirror.secrets |= secrets_in(value)
        elif name.lower() == "acquire::https::cainfo":
            bundle = value
    # A slim image has no certificates of its own for a mirror that uses HTTPS.
    system = "/etc/ssl/certs/ca-certificates.crt"
    if bundle := bundle or (system if os.path.exists(system) else None):
        lines.append(f'Acquire::https::CaInfo "{mirror.add_certificates(bundle, "apt-ca.pem")}";')
    lines.append(f'Dir::Etc::netrc "{_read_apt_mirrors(mirror)}";')
    mirror.env["APT_CONFIG"] = mirror.add_file("\n".join(lines) + "\n", "apt.conf")


def _read_apt_mirrors(mirror: Mirror) -> str:
    """Set the addresses of Debian's mirrors, and return the path of a file with their logins."""
    sources = _ask("apt-get", "indextargets", "--format", "$(ORIGIN) $(LABEL) $(REPO_URI)")
    logins = ""
    for label, variable in _APT_MIRRORS.items():
        own = re.search(rf"^Debian {label} (https?://\S+)$", sources, re.MULTILINE)
        if url := _variable(variable) or (own and own[1]):
            url = _with_login(url, _apt_login_files())
            if not (parts := re.fullmatch(r"(https?://)(?:(\S*)@)?([^\s#]+)", url)):
                raise InputError(f"{variable} is not an HTTP address. Correct it, or unset it.")
            mirror.secrets |= secrets_in(url)
            # apt misreads a URL whose password has an encoded "@" or "/", so logins go in a file.
            address = mirror.env[variable] = parts[1] + parts[3]
            if parts[2]:
                user, _, password = map(unquote, parts[2].partition(":"))
                logins += f"machine {address} login {user} password {password}\n"
    return mirror.add_file(logins, "apt-auth.conf")


def _apt_login_files() -> list[Path]:
    told = _ask("apt-config", "shell", "FILE", "Dir::Etc::netrc/f", "DIR", "Dir::Etc::netrcparts/d")
    paths = dict(assignment.split("=", 1) for assignment in shlex.split(told))
    if paths.keys() != {"FILE", "DIR"}:
        return []
    return [Path(paths["FILE"]), *sorted(Path(paths["DIR"]).glob("*.conf"))]


def _with_login(url: str, files: Iterable[Path]) -> str:
    """Put the login from the first matching netrc entry into `url`, unless it has one."""
    scheme, _, rest = url.partition("://")
    host = _host(url)
    if "@" in rest.partition("/")[0]:
        return url
    for file in files:
        with suppress(OSError, ValueError, netrc.NetrcParseError):
            for machine, (user, _, password) in netrc.netrc(file).hosts.items():
                # apt's entries may have a scheme, a port and a path.
                prefix = machine.removeprefix(f"{scheme}://").rstrip("/")
                if f"{rest}/".startswith(f"{prefix}/") or prefix == host.partition(":")[0]:
                    return f"{scheme}://{quote(user, safe='')}:{quote(password, safe='')}@{rest}"
    return url


def _host(url: str) -> str:
    return url.partition("://")[2].partition("/")[0].rpartition("@")[2]


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def _ask(*command: str) -> str:
    """Return what a tool prints, or nothing if it is not installed."""
    if not shutil.which(command[0]):
        return ""
    try:
        # Not the working directory: it may be a case, with an .npmrc or a pip.py of its own.
        return subprocess.run(
            command,
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TOOL_TIMEOUT,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        # Its own message may quote a password.
        raise InputError(
            f"Cannot read your mirror settings, because `{shlex.join(command)}` failed. "
            "Run it to see why."
        ) from None


_READERS: dict[str, Callable[[Mirror], None]] = {
    "apt": _read_apt,
    "pip": _read_pip,
    "uv": _read_uv,
    "npm": _read_npm,
}
