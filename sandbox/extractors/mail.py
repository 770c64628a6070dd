"""Reading a mail, or a mailbox of them."""

import codecs
import email
import email.policy
import mailbox
import mimetypes
import re
from collections.abc import Iterator
from email.message import EmailMessage
from pathlib import Path
from typing import cast

from extractors.result import Result, Unreadable

HEADERS = ("From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject")
COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
# Mail programs label Windows' code pages with the names of the smaller sets that they extend.
_SUPERSETS = {
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
# An attached mail is written out again, and must keep its lines as they are.
_POLICY = email.policy.default.clone(refold_source="none")


def read(path: Path, result: Result) -> None:
    with path.open("rb") as file:
        start = file.read(5)
    if start.startswith(COMPOUND_FILE):
        from extractors import outlook

        outlook.read(path, result)
    elif start == b"From ":
        box = mailbox.mbox(path, create=False)
        for number, key in enumerate(box.iterkeys(), 1):
            try:
                _read_message(box.get_bytes(key), f"message {number}", result)
            except (Unreadable, ValueError, LookupError, AttributeError, RecursionError):
                result.gap(f"message {number}", "it is damaged")
    else:
        _read_message(path.read_bytes().removeprefix(b"\xef\xbb\xbf"), "", result)


def _read_message(data: bytes, location: str, result: Result) -> None:
    message = email.message_from_bytes(data, policy=_POLICY)
    if not message.keys():
        raise Unreadable("it has no headers, so it is not a mail")
    # The date is given as it was written, and not as the library would write it.
    dates = [value for name, value in message.raw_items() if name.lower() == "date"]
    headers = [
        f"{name}: {' '.join(_as_windows_1252(str(value)).split())}"
        for name in HEADERS
        for value in (dates if name == "Date" else message.get_all(name, []))
    ]
    asides: list[tuple[str, str]] = []
    bodies = _bodies(message, location, asides, result)
    result.add(location, "\n\n".join(["\n".join(headers), *bodies]))
    for name, text in asides:
        result.add(f"{location}, {name}" if location else name, text)


def _as_windows_1252(header: str) -> str:
    """Latin-1 has only control codes where Windows-1252 has € and curly quotes."""
    return re.sub(
        "[\x80-\x9f]", lambda c: c[0].encode("latin-1").decode("cp1252", "replace"), header
    )


def _bodies(
    part: EmailMessage, location: str, asides: list[tuple[str, str]], result: Result
) -> Iterator[str]:
    """Yield the text that a mail program shows, add the rest to `asides`, and attach files."""
    kind = part.get_content_type()
    children = cast("list[EmailMessage]", part.get_payload()) if part.is_multipart() else []
    is_body = not part.is_attachment() and not part.get_filename()
    if kind in ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"):
        result.gap(f"the body of {location or 'the mail'}", "it is encrypted or sealed")
    elif kind == "multipart/alternative" and children:
        struck_before = result.struck_passages
        texts = ["\n\n".join(_bodies(child, location, asides, result)) for child in children]
        by_kind = dict(zip((child.get_content_type() for child in children), texts, strict=True))
        plain = by_kind.pop("text/plain", "")
        rich = list(filter(str.strip, by_kind.values()))
        # A plain body gives struck words as current.
        if result.struck_passages > struck_before:
            yield "".join(rich[-1:])
        elif rich:
            yield rich[-1]
            asides += only_in_plain(plain, rich[-1])
        else:
            yield plain
    elif kind.startswith("multipart/") and children:
        for child in children:
            yield from _bodies(child, location, asides, result)
    elif kind in ("message/rfc822", "message/global") and children:
        name = part.get_filename() or str(children[0].get("Subject", "")) or "message"
        result.attach(name.removesuffix(".eml") + ".eml", children[0].as_bytes())
    elif children:
        yield "\n".join(child.as_string() for child in children)
    elif is_body and kind == "text/html":
        from extractors import web

        text, unseen = web.text_of(_decoded(part, result), result)
        asides += unseen
        yield text
    elif is_body and (kind == "text/plain" or kind.startswith("multipart/")):
        text = _decoded(part, result)
        if str(part.get_param("format")).lower() == "flowed":
            text = _unflowed(text, deletes_space=str(part.get_param("delsp")).lower() == "yes")
        yield text
    else:
        name = part.get_filename() or "attachment" + (mimetypes.guess_extension(kind) or "")
        result.attach(name, _content(part))


def only_in_plain(plain: str, shown: str) -> list[tuple[str, str]]:
    """Return the paragraphs of a plain body that the HTML body, which is shown, does not have."""

    def letters(text: str) -> str:
        return re.sub(r"(?:https?|mailto|cid):\S+|[\W_]", "", text).casefold()

    known = letters(shown)
    paragraphs = [each for each in re.split(r"\n\s*\n", plain) if letters(each) not in known]
    return [("hidden plain-text body", each) for each in paragraphs]


def _unflowed(text: str, *, deletes_space: bool) -> str:
    """Join the lines that end in a space, by RFC 3676."""
    paragraphs: list[tuple[int, list[str]]] = []
    goes_on = False
    for line in re.split(r"\r?\n", text):
        depth = len(line) - len(line.lstrip(">"))
        words = line[depth:].removeprefix(" ")
        if not goes_on or paragraphs[-1][0] != depth or words == "-- ":
            paragraphs.append((depth, []))
        goes_on = words.endswith(" ") and words != "-- "
        paragraphs[-1][1].append(words[:-1] if goes_on and deletes_space else words)
    return "\n".join((">" * n + " " if n else "") + "".join(lines) for n, lines in paragraphs)


def _content(part: EmailMessage) -> bytes:
    return cast("bytes", part.get_payload(decode=True) or b"")


def _decoded(part: EmailMessage, result: Result) -> str:
    try:
        label = codecs.lookup(part.get_content_charset("utf-8")).name
        return _content(part).decode(_SUPERSETS.get(label, label))
    except (LookupError, ValueError):
        from extractors import web

        return web.decode(_content(part), result)
