"""Which files are documents, and of what kind."""

import re
import zipfile
from pathlib import Path

from lockedroom.cases import databases

_SUFFIXES = {
    "PDF": "pdf",
    "Word": "docx docm dotx dotm doc",
    "RTF": "rtf",
    "Excel": "xlsx xlsm xltx xltm xlsb xls",
    "PowerPoint": "pptx pptm ppsx ppt pps",
    "OpenDocument": "odt ott ods ots odp otp odg",
    "HTML": "html htm xhtml",
    "EPUB": "epub",
    "mail": "eml mbox msg",
    # Many formats use .db, so such a file is known by its content.
    "SQLite": "sqlite sqlite3",
    "image": "png jpg jpeg tif tiff bmp gif webp",
}
_KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_SIGNATURES = {
    "PDF": (b"%PDF-1.", b"%PDF-2."),
    "SQLite": (databases.SIGNATURE,),
    "RTF": (b"{\\rtf1",),
    "image": (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"GIF87a", b"GIF89a"),
}
# Word, Excel, PowerPoint and Outlook all used this container. Their reader tells them apart.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_OFFICE_KINDS = ("Word", "Excel", "PowerPoint", "mail")
# A member that each kind of zipped document has.
_PACKAGES = {
    "Word": r"word/document\d*\.xml",
    "Excel": r"xl/workbook\.(xml|bin)",
    "PowerPoint": r"ppt/presentation\.xml",
    "EPUB": r"META-INF/container\.xml",
    "OpenDocument": r"content\.xml",
}
_HTML = re.compile(rb"(?i)\s*+(<\?xml[^>]*+>\s*+)?(<!--.*?-->\s*+)*+<(!doctype html|html)[\s>]")
# A patch from git has this made-up date.
_HEADERS = re.compile(rb"(From (?!.*Sep 17 00:00:00 2001).*\n)?([!-9;-~]++:.*+\n([ \t].*+\n)*+)++")
# A note may begin with From and To as well, but only a mail program writes these.
_MAIL_HEADER = re.compile(rb"(?im)^(message-id|mime-version|received|return-path|delivered-to):")
_START_SIZE = 4096


def kind_by_name(name: str) -> str | None:
    """Return the kind of document that a name's suffix stands for."""
    _, dot, suffix = name.rpartition(".")
    return _KINDS.get(suffix.lower()) if dot else None


def kind_by_content(start: bytes) -> str | None:
    """Return the kind of document that begins with these bytes, if no other file would."""
    for kind, signatures in _SIGNATURES.items():
        if start.startswith(signatures):
            return kind
    return "image" if start.startswith(b"RIFF") and start[8:15] == b"WEBPVP8" else None


def start_of(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(_START_SIZE)


def kind_of_file(path: Path, name: str, start: bytes) -> str | None:
    """Return a file's kind by its content, or else by its name. `start` is from `start_of`."""
    if kind := kind_by_content(start):
        return kind
    named = kind_by_name(name)
    if start.startswith(_COMPOUND_FILE):
        return named if named in _OFFICE_KINDS else "Office"
    if start.startswith(b"PK\3\4"):
        return _kind_of_package(path) or named
    start = start.removeprefix(b"\xef\xbb\xbf")
    headers = _HEADERS.match(start)
    if headers and _MAIL_HEADER.search(headers[0]):
        return "mail"
    # Templates and other source code begin like HTML too, and are read as they are written.
    return named or ("HTML" if not has_suffix(name) and _HTML.match(start) else None)


def has_suffix(name: str) -> bool:
    return re.search(r"\.[A-Za-z]\w{0,7}$", name, re.ASCII) is not None


def _kind_of_package(path: Path) -> str | None:
    try:
        with zipfile.ZipFile(path) as package:
            names = "\n".join(package.namelist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return None
    found = (kind for kind, name in _PACKAGES.items() if re.search(f"(?m)^(?:{name})$", names))
    return next(found, None)
