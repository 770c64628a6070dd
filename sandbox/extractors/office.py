"""Choosing the reader of an office file by its content, since such files are often misnamed."""

import re
import zipfile
from pathlib import Path

import anydoc
import olefile

from extractors import binary_sheets, blocks, opendocument, outlook, sheets, slides, web, word
from extractors.result import ENCRYPTED, Result, Unreadable

MAX_UNPACKED = 1 << 30
# sprmCFVanish, switched on.
_HIDDEN_PROPERTY = re.compile(rb"\x3c\x08[\x01\x81]")
_PACKAGES = {
    "docx": word.read,
    "pptx": slides.read,
    "xlsx": sheets.read_xlsx,
    "odt": opendocument.read,
    "ods": opendocument.read,
    "odp": opendocument.read,
    "epub": web.read_book,
}


def read(path: Path, result: Result) -> None:
    data = path.read_bytes()
    form = anydoc.format_from_bytes(data)
    try:
        if olefile.isOleFile(str(path)):
            _read_compound_file(path, form, result)
        elif form == "rtf":
            blocks.read(path, form, result)
        elif zipfile.is_zipfile(path):
            _read_package(path, form, result)
        elif b"<html" in data[:4096].lower() or b"<table" in data[:4096].lower():
            # Many programs export HTML as .xls or .doc.
            web.read(path, result)
        else:
            raise Unreadable("it is damaged, or is not what its name says")
    except anydoc.EncryptedError:
        raise Unreadable(ENCRYPTED) from None


def _read_compound_file(path: Path, form: str | None, result: Result) -> None:
    with olefile.OleFileIO(str(path)) as file:
        if file.exists("EncryptedPackage"):
            raise Unreadable(ENCRYPTED)
        stream = file.openstream("WordDocument").read() if form == "doc" else b""
        if _HIDDEN_PROPERTY.search(stream):
            result.gap("its hidden text", "it reads as visible in this format. Save it as .docx")
        is_mail = file.exists("__properties_version1.0")
    if is_mail:
        outlook.read(path, result)
    elif form in ("doc", "ppt"):
        blocks.read(path, form, result)
    else:
        binary_sheets.read_xls(path, result)


def _read_package(path: Path, form: str | None, result: Result) -> None:
    with zipfile.ZipFile(path) as package:
        members, names = package.infolist(), package.namelist()
    if sum(member.file_size for member in members) > MAX_UNPACKED:
        raise Unreadable("it unpacks to more than 1 GB")
    if any(member.flag_bits & 1 for member in members) or "encrypted-package" in names:
        raise Unreadable(ENCRYPTED)
    if "xl/workbook.bin" in names:
        binary_sheets.read_xlsb(path, result)
    elif form in _PACKAGES:
        _PACKAGES[form](path, result)
    elif "content.xml" in names:
        opendocument.read(path, result)
    else:
        raise Unreadable("it is a zip file, but not a document")
