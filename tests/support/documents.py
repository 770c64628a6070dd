"""Making small documents, with no library."""

import io
import struct
import zipfile


def pdf(
    *pages: list[str] | bytes,
    png: bytes = b"",
    page_entries: bytes = b"",
    font_entries: bytes = b"",
) -> bytes:
    """Return a PDF. Each page is its lines of text, or its drawing commands.

    `/P Do` draws `png`, which must be black and white, with one chunk of data.
    """
    kids = " ".join(f"{5 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]/MediaBox[0 0 612 792]>>".encode(),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica%s>>" % font_entries,
        _picture(png) if png else b"null",
    ]
    resources = b"/Font<</F 3 0 R>>/XObject<</P 4 0 R>>"
    for page in pages:
        if not isinstance(page, bytes):
            lines = "".join(f"({line})' " for line in page)
            page = f"BT /F 11 Tf 14 TL 72 734 Td {lines}ET".encode()
        contents = len(objects) + 2
        objects += [
            b"<</Type/Page/Parent 2 0 R/Resources<<%s>>/Contents %d 0 R%s>>"
            % (resources, contents, page_entries),
            b"<</Length %d>>stream\n%s\nendstream" % (len(page), page),
        ]
    content, table = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(content)
        content += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    trailer = b"trailer<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n"
    return content + table + trailer % (len(objects) + 1, len(content))


def _picture(png: bytes) -> bytes:
    width, height = struct.unpack(">II", png[16:24])
    data = png[png.index(b"IDAT") + 4 : -16]
    return (
        b"<</Subtype/Image/Width %d/Height %d/BitsPerComponent 1/ColorSpace/DeviceGray"
        b"/Filter/FlateDecode/DecodeParms<</Predictor 15/BitsPerComponent 1/Columns %d>>"
        b"/Length %d>>stream\n%s\nendstream" % (width, height, width, len(data), data)
    )


def zipped(members: dict[str, str]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return packed.getvalue()
