"""What is said when an extra is not installed."""

import importlib
import os
import sys

import pytest

from lockedroom import InputError
from lockedroom.common.errors import require_extra


@pytest.mark.parametrize(
    ("extra", "framework"),
    [("deepagents", "deepagents"), ("openai-agents", "agents"), ("pydantic-ai", "pydantic_ai")],
)
def test_missing_extra_is_named(extra, framework, monkeypatch):
    monkeypatch.setitem(sys.modules, framework, None)
    with pytest.raises(InputError, match=rf"pip install '\.\[{extra}\]'"):
        importlib.import_module(f"lockedroom.adapters.{extra.replace('-', '_')}")


@pytest.mark.parametrize(("machine", "said"), [("x86_64", "Intel Macs"), ("arm64", "pip install")])
def test_ray_is_not_suggested_where_it_has_no_release(machine, said, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setattr(os, "uname", lambda: os.uname_result(("Darwin", "", "", "", machine)))
    with pytest.raises(InputError, match=said):
        require_extra("ray", "ray")
