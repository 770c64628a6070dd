"""Rendering HTML templates, with every value escaped and only our own style and script allowed."""

import base64
import hashlib

import jinja2
from markupsafe import Markup

from lockedroom.common.text import counted, printable


def render(
    template: str,
    *,
    package: str = "lockedroom.reports.html",
    css: tuple[str, ...] = ("page.css",),
    js: tuple[str, ...] = ("page.js",),
    is_served: bool = False,
    **values: object,
) -> str:
    """Render a template as one page that holds the files named in `css` and `js`.

    Each is looked for in the `templates` folder of `package`, and then among the shared ones.
    Only a page that `is_served` may fetch anything, and only from its own server.
    """
    loader = jinja2.ChoiceLoader(
        [jinja2.PackageLoader(name) for name in (package, "lockedroom.reports.html")]
    )
    environment = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = (
        "".join(loader.get_source(environment, name)[0] for name in names) for names in (css, js)
    )
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; "
        f"script-src {_digest(script)}; base-uri 'none'; form-action 'none'"
    )
    if is_served:
        policy += "; connect-src 'self'"
    own = {
        "style": Markup(style),
        "script": Markup(script),
        "policy": Markup(policy),
        "counted": counted,
    }
    return environment.get_template(template).render(**own, **values)


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
