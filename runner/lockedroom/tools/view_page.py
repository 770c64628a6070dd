"""The `viewPage` tool, which shows the model a page as a picture."""

import posixpath

from pydantic import Field

from lockedroom.common.settings import CASE_FILES, CASE_TEXT, SandboxSettings
from lockedroom.common.text import shorten
from lockedroom.documents.catalog import Item, Sources
from lockedroom.documents.pages import NotDrawn, draw_page
from lockedroom.records.results import ToolResult
from lockedroom.tools.toolbox import Arguments, Tool

VIEW_PAGE = "viewPage"
_ABOUT = (
    "See a page of a PDF or an office document, a slide or an image file, as a picture. Use it "
    "for what text cannot tell: a chart, a signature, a stamp, handwriting. To cite what only the "
    "picture shows, give its source and page with an empty quote. Figures that you read from it "
    "then need no quote. A chart's axis labels are no evidence of its values."
)


class ViewArguments(Arguments):
    path: str = Field(description=f"From {CASE_FILES}. In an archive or a mail: box.zip/a.pdf.")
    page: int = Field(default=1, description="The page or slide, from 1.")


def view_tool(sources: Sources, settings: SandboxSettings) -> Tool[ViewArguments]:
    def view(arguments: ViewArguments, _seconds: float) -> ToolResult:
        item = _find(sources, arguments.path)
        if item is None:
            return ToolResult.error(
                f"{shorten(arguments.path, 300)} is not one of the case's files. Give a whole path "
                f"from {CASE_FILES}, or box.zip/path/to/file for a file in an archive or a mail."
            )
        try:
            drawn = draw_page(item, arguments.page, settings)
        except NotDrawn as reason:
            return ToolResult.error(str(reason))
        return ToolResult.of(
            {"source": item.name, "page": drawn.number, "pages": drawn.pages},
            picture=drawn.picture,
            picture_id=drawn.picture.id,
        )

    return Tool(VIEW_PAGE, _ABOUT, ViewArguments, view)


def _find(sources: Sources, path: str) -> Item | None:
    root, _, name = posixpath.normpath(posixpath.join(CASE_FILES, path))[1:].partition("/")
    if f"/{root}" == CASE_TEXT:
        return sources.find(name.removesuffix(".txt"))
    return sources.find(name) if f"/{root}" == CASE_FILES else None
