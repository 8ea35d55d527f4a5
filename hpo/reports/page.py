"""One HTML page that needs no other file and no network. Every text that goes in is escaped."""

import json
from base64 import b64encode
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from hpo.core.files import write_file
from hpo.reports import tables
from hpo.reports.style import png_bytes
from hpo.search.journal import version_list

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1b1b; background: #fff;
  max-width: 66rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem }
h2 { font-size: 1.2rem; margin-top: 2.2rem; border-bottom: 1px solid #ccc }
.headline { font-size: 1.35rem; font-weight: 600; line-height: 1.3 }
.finding { background: #f1f6fa; border-left: 4px solid #0072b2; padding: .4rem 1rem }
.finding p { margin: .4rem 0 }
.table { overflow: auto; max-height: 54rem }
.block { display: inline-block; vertical-align: top; margin: 1.2rem 3% 0 0; max-width: 97% }
.caption { width: 0; min-width: max(100%, 16rem) }
table { border-collapse: collapse; font-size: .92rem; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .8rem; text-align: left; vertical-align: top;
  border-bottom: 1px solid #ddd }
thead th { border-bottom: 2px solid #555; position: sticky; top: 0; background: #fff }
.number { text-align: right }
figure { display: inline-block; vertical-align: top; margin: 1rem 1% 0 0; max-width: 99% }
img { width: 100% }
figcaption, .caption, .save { color: #555; font-size: .88rem; margin: .2rem 0 }
a { color: #0072b2 }
@media print { .save { display: none } .table { max-height: none } figure { break-inside: avoid } }
"""


class Page:
    """Add the parts in the order of reading, then `write`."""

    def __init__(self, title: str) -> None:
        self.title = title
        self._parts: list[str] = []
        self._figures = 0

    def headline(self, text: str) -> None:
        """The one line to read if nothing else is."""
        self._parts.append(f'<p class="headline">{escape(text)}</p>')

    def finding(self, paragraphs: Iterable[str]) -> None:
        inside = "".join(f"<p>{escape(text)}</p>" for text in paragraphs)
        self._parts.append(f'<div class="finding">{inside}</div>')

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def table(
        self, frame: pd.DataFrame, caption: str = "", name: str | None = None, keys: int = 1
    ) -> None:
        """With a `name`, links under the table save it as CSV, Markdown or LaTeX."""
        kinds = [' class="number"' * right for right in tables.numeric(frame)]

        def row(tag: str, texts: list[str]) -> str:
            pairs = zip(kinds, texts, strict=True)
            return f"<tr>{''.join(f'<{tag}{kind}>{text}</{tag}>' for kind, text in pairs)}</tr>"

        header, *rows = tables.cells(frame, escape, "<strong>{}</strong>")
        body = "".join(row("td", texts) for texts in rows)
        self._parts.append(
            f'<div class="block"><p class="caption">{escape(caption)}</p><div class="table"><table>'
            f"<thead>{row('th', header)}</thead><tbody>{body}</tbody>"
            f"</table></div>{_links(frame, name, keys) if name else ''}</div>"
        )

    def figure(self, figure: Any, caption: str) -> bytes:
        """Embed a matplotlib figure. Returns its PNG, so that a file needs no second drawing."""
        png = png_bytes(figure)
        self.image(png, caption, inches=figure.get_figwidth())
        return png

    def image(self, content: bytes, caption: str, kind: str = "png", inches: float = 5.2) -> None:
        self._figures += 1
        source, name = _data(content, f"image/{kind}"), f"figure-{self._figures}.{kind}"
        self._parts.append(
            f'<figure style="width:{inches * 6:.1f}rem">'
            f'<img alt="{escape(caption)}" src="{source}">'
            f"<figcaption>{escape(caption)}</figcaption>"
            f'<p class="save">Save as <a download="{name}" href="{source}">{kind.upper()}</a></p>'
            "</figure>"
        )

    def settings(self, settings: Mapping[str, Any], heading: str = "Settings") -> None:
        """A section of names and values, with every digit. What is None is left out."""
        self.heading(heading)
        rows = "".join(
            f"<tr><th>{escape(str(name))}</th><td>{escape(_setting(value))}</td></tr>"
            for name, value in settings.items()
            if value is not None
        )
        self._parts.append(f'<div class="table"><table>{rows}</table></div>')

    def versions(self, versions: Mapping[str, str]) -> None:
        self.heading("Versions")
        self.paragraph(version_list(versions))

    def html(self) -> str:
        title, body = escape(self.title), "\n".join(self._parts)
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{title}</title><style>{_STYLE}</style></head>\n"
            f"<body><h1>{title}</h1>\n{body}\n</body></html>\n"
        )

    def write(self, path: str | Path) -> None:
        write_file(path, self.html())


def _setting(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _data(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def _links(frame: pd.DataFrame, name: str, keys: int) -> str:
    forms = (
        ("CSV", "csv", tables.to_csv(frame)),
        ("Markdown", "md", tables.to_markdown(frame)),
        ("LaTeX", "tex", tables.to_latex(frame, keys)),
    )
    links = ", ".join(
        f'<a download="{escape(name)}.{suffix}" '
        f'href="{_data(text.encode(), "application/octet-stream")}">{label}</a>'
        for label, suffix, text in forms
    )
    return f'<p class="save">Save as {links}</p>'
