"""Looking up the user's login for an image's registry."""

import shutil
from typing import Any

from docker import auth
from docker.errors import DockerException

from lockedroom.common.logs import log


def registry_login(image: str) -> dict[str, Any]:
    """Return the login for pulling `image`: empty if there is none, or its helper is broken."""
    registry, _ = auth.resolve_repository_name(image)
    config = auth.load_config()
    store = config.get_credential_store(registry)
    helper = f"docker-credential-{store}"
    if store and not shutil.which(helper):
        fault = "is not installed"
    else:
        try:
            return dict(config.resolve_authconfig(registry) or {})
        except (DockerException, ValueError, KeyError):
            fault = "failed"
    log.warning(
        f"{helper}, which Docker's config.json names, {fault}. Pulling without a login. "
        "If the image needs one, remove that credsStore or credHelpers entry and run docker login."
    )
    return {}
