import json
from contextlib import ExitStack, closing

import pytest

from lockedroom import Sandbox
from lockedroom.common.settings import RunSettings
from lockedroom.gateway import allowance as allowances
from lockedroom.gateway.server import Gateway
from lockedroom.gateway.upstream import Upstream
from lockedroom.models import providers
from lockedroom.records.writer import TraceWriter

KEY = "sk-live/4f9a1c77d2e84b06"
# Prints the status, and then the body as it comes.
CLIENT = """
import http.client, os, sys
connection = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].split("//")[1])
headers = {"Authorization": "Bearer mine", "OpenAI-Project": "other"}
headers["anthropic-beta"] = "context-management-2025-06-27,mcp-client-2025-11-20, new-2027"
connection.request(sys.argv[1], sys.argv[2], sys.stdin.buffer.read(), headers)
reply = connection.getresponse()
print(reply.status, reply.getheaders(), flush=True)
while data := reply.read1():
    os.write(1, data)
"""


@pytest.fixture(scope="module")
def box(api):
    with Sandbox() as box:
        yield box


class Agent:
    """Calls a gateway from inside the sandbox."""

    def __init__(self, box, gateway, trace):
        self.box, self.gateway, self.trace, self.key = box, gateway, trace, KEY

    def start(self, path="/v1/chat/completions", method="POST", raw=None, **body):
        argv = ["python3", "-c", CLIENT, method, path]
        process = self.box.start(argv, env=self.gateway.environment)
        process.write(json.dumps({"model": "mine", **body}).encode() if raw is None else raw)
        process.close_stdin()
        return process

    def finish(self, process):
        text = b"".join(iter(lambda: process.read(60), b"")).decode()
        return int(text[:3]), text

    def call(self, *arguments, **body):
        return self.finish(self.start(*arguments, **body))


@pytest.fixture
def connect(box, model, tmp_path, monkeypatch):
    monkeypatch.setenv(providers.OWN_KEY_VARIABLE, KEY)
    with ExitStack() as stack:

        def connect(allow_hosted=False, **options):
            settings = RunSettings.of(model.options | options)
            endpoint = providers.resolve(settings)
            trace = stack.enter_context(TraceWriter(tmp_path / "t.jsonl"))
            upstream = stack.enter_context(closing(Upstream(endpoint, settings.api)))
            # The gateway's own clock, which a test may have replaced.
            deadline = allowances.time.monotonic() + settings.deadline
            allowance = allowances.Allowance(settings, endpoint, deadline)
            gateway = Gateway(box, upstream, allowance, trace, allow_hosted=allow_hosted)
            return Agent(box, stack.enter_context(closing(gateway)), trace)

        yield connect
