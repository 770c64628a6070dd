"""A scripted model: an HTTP server on loopback that the real SDK talks to."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    """A reply given exactly. With no status, the connection is dropped."""

    status: int | None
    body: object = ""
    headers: dict = field(default_factory=dict)


@dataclass
class Stream:
    """Server-sent events. A function among them is called, and bytes are sent as they are."""

    events: object


def tool_call(name, arguments, call_id="call_1", **extra):
    encoded = json.dumps(arguments) if isinstance(arguments, dict) else arguments
    return {
        "id": call_id,
        "type": "function",
        "function": {"name": name, "arguments": encoded},
        **extra,
    }


def reply(*calls, content=None, finish="tool_calls", tokens=100, **extra):
    message = {"role": "assistant", "content": content, "refusal": None, **extra}
    if calls:
        message["tool_calls"] = list(calls)
    return {
        "choices": [{"index": 0, "finish_reason": finish, "message": message}],
        "usage": {"prompt_tokens": tokens - 10, "completion_tokens": 10, "total_tokens": tokens},
    }


def call(name, **arguments):
    return reply(tool_call(name, arguments))


def bash(command):
    return call("bash", command=command)


def answer(text="Ada", source="note.txt", quote="Ada kept the key"):
    evidence = [{"source": source, "quote": quote}]
    return call("submit_verdict", answer=text, confidence=90, evidence=evidence)


def judgement(*findings, reason="The passage says so."):
    listed = [{"claim": n, "reason": reason, "finding": f} for n, f in enumerate(findings, 1)]
    return call("submit_judgement", findings=listed)


def put_to_judge(request):
    """The document in a request to the judge, on any API. None for any other request."""
    if "submit_judgement" not in json.dumps(request.get("tools")):
        return None
    content = (request.get("messages") or request["input"])[-1]["content"]
    return json.loads(content if isinstance(content, str) else content[0]["text"])


def supports_all(document):
    return judgement(*["supported" for _ in document["claims"]])


def in_form_of(path, completion):
    """A Chat Completions reply of one call, as the API at `path` would send it."""
    if isinstance(completion, Raw) or not path.endswith(("/messages", "/responses")):
        return completion
    function = completion["choices"][0]["message"]["tool_calls"][0]["function"]
    usage = {"input_tokens": 90, "output_tokens": 10}
    if path.endswith("/responses"):
        return {"output": [{"type": "function_call", "call_id": "j", **function}], "usage": usage}
    block = {"type": "tool_use", "id": "j", "name": function["name"]}
    block["input"] = json.loads(function["arguments"])
    return {"content": [block], "stop_reason": "tool_use", "usage": usage}


def in_ollama_form(completion):
    """A Chat Completions reply, as Ollama's own API would send it."""
    message = completion["choices"][0]["message"]
    functions = [each["function"] for each in message.get("tool_calls", [])]
    calls = [{"function": f | {"arguments": json.loads(f["arguments"])}} for f in functions]
    said = {"content": message["content"] or "", "thinking": message.get("reasoning", "")}
    return {
        "message": {"role": "assistant", "tool_calls": calls, **said},
        "prompt_eval_count": completion["usage"]["prompt_tokens"],
        "eval_count": completion["usage"]["completion_tokens"],
    }


class ScriptedModel:
    """Each entry of `script` is a reply, or a function from the request to one.

    The judge's requests are kept apart, in `judged`. `judge` answers them, from their documents.
    """

    def __init__(self):
        self.script = []
        self.always = Raw(400, {"error": {"message": "the script has ended"}})
        self.judge = supports_all
        self.judged = []
        self.requests = []
        self.headers = []
        self.paths = []
        self._server = _Server(("127.0.0.1", 0), _handler(self))
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *replies):
        self.script += replies
        return self

    @property
    def options(self):
        return {"model": "scripted", "base_url": self.url}

    @property
    def flags(self):
        return ["--model", "scripted", "--base-url", self.url]

    def results(self, request=-1):
        messages = self.requests[request]["messages"]
        return [tool_result(m) for m in messages if m["role"] == "tool"]

    def tools(self, request=-1):
        return [tool["function"]["name"] for tool in self.requests[request]["tools"]]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def tool_result(message):
    """Parse a tool's message, and put any notice that follows the result under `notice`."""
    result, _, notice = message["content"].partition("\n\nNotice: ")
    return json.loads(result) | ({"notice": notice} if notice else {})


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """Tests kill clients in the middle of a request."""


def _handler(model):
    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if document := put_to_judge(request):
                model.judged.append(request)
                chosen = in_form_of(self.path, model.judge(document))
            else:
                model.requests.append(request)
                model.headers.append({name.lower(): text for name, text in self.headers.items()})
                model.paths.append(self.path)
                chosen = model.script.pop(0) if model.script else model.always
                chosen = chosen(request) if callable(chosen) else chosen
            if isinstance(chosen, Stream):
                self.stream(chosen.events)
                return
            if self.path == "/api/chat" and not isinstance(chosen, Raw):
                chosen = in_ollama_form(chosen)
            raw = chosen if isinstance(chosen, Raw) else Raw(200, chosen)
            if raw.status is None:
                return
            body = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
            self.send_response(raw.status)
            headers = {"Content-Type": "application/json", "Content-Length": len(body)}
            for name, value in (headers | raw.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def stream(self, events):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in events:
                if callable(event):
                    event()
                elif isinstance(event, bytes):
                    self.wfile.write(event)
                else:
                    name = f"event: {event['type']}\n" if "type" in event else ""
                    self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_):
            pass

    return Handler
