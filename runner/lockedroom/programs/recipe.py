"""How to install and start an agent. Each is a TOML file, and those in agents/ are built in."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Self

from pydantic import BaseModel, Field, ValidationError

from lockedroom.common.errors import InputError, suggest
from lockedroom.common.settings import Api, PathLike, Variables
from lockedroom.common.text import decode
from lockedroom.models.apis import APIS
from lockedroom.models.providers import Endpoint
from lockedroom.runtime.work.store import Name

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("agents").glob("*.toml"))}


class Recipe(BaseModel, frozen=True, extra="forbid"):
    """docs/agents.md describes the fields."""

    packages: list[str] = []
    command: list[str] = Field(min_length=1)
    task: list[str] = ["$task"]
    own_files: list[str] = []
    api: dict[Api, dict[str, str]] = Field(min_length=1)
    env: Variables = {}
    home: dict[Name, str] = {}

    @classmethod
    def load(cls, agent: PathLike) -> Self:
        """Read a built-in agent's file, or the one at this path. Raises InputError."""
        name = os.fspath(agent)
        path = BUILT_IN.get(name) or Path(name).expanduser()
        if not path.is_file():
            raise InputError(
                f"There is no agent '{name}'. {suggest(name, BUILT_IN)} Or name a TOML file."
            )
        try:
            return cls.model_validate(tomllib.loads(decode(path.read_bytes())))
        except ValidationError as error:
            first = error.errors()[0]
            reason = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except (OSError, ValueError) as error:
            reason = str(error)
        raise InputError(f"{path} does not describe an agent ({reason}). See docs/agents.md.")

    def choose_api(self, endpoint: Endpoint, given: Api | None) -> Api:
        """Return an API that both sides have, the provider's own if possible. Raises InputError."""
        offered = (given,) if given else endpoint.quirks.speaks
        for api in (endpoint.api, *self.api):
            if api in offered and api in self.api:
                return api
        needs, has = (" or ".join(APIS[a].title for a in apis) for apis in (self.api, offered))
        raise InputError(
            f"{self.command[0]} needs the {needs} API, but {endpoint.model} is reached through "
            f"{has}. The gateway translates nothing, so choose another --model or --agent."
        )


def fill(text: str, values: Mapping[str, str]) -> str:
    """Replace each `$name` that has a value. What is put in is not searched again."""
    return Template(text).safe_substitute(values)
