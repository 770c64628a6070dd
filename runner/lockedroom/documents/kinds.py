"""Which files are documents, and of what kind."""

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
    "image": (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"II*\0", b"MM\0*"),
}
#: How many of a file's first bytes `kind_by_content` needs.
SIGNATURE_SIZE = 16


def kind_by_name(name: str) -> str | None:
    """Return the kind of document that a name's suffix stands for."""
    _, dot, suffix = name.rpartition(".")
    return _KINDS.get(suffix.lower()) if dot else None


def kind_by_content(start: bytes) -> str | None:
    """Return the kind of document that begins with these bytes, if no other file would."""
    for kind, signatures in _SIGNATURES.items():
        if start.startswith(signatures):
            return kind
    return None
