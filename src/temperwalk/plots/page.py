"""The parts of an HTML page. Each takes plain text, escapes it, and returns markup."""

import base64
import html
import io
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from temperwalk.extras import require
from temperwalk.plots.canvas import printable, with_light_frame
from temperwalk.tables import Table

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
@page { margin: 16mm; }
html { color-scheme: light; print-color-adjust: exact; -webkit-print-color-adjust: exact; }
body { max-width: 52rem; margin: 2rem auto; padding: 0 1rem; color: #1c2430; font: 14px/1.45 system-ui, sans-serif; }
h1, h2, h3 { line-height: 1.2; break-after: avoid; }
h1, h3, p, td.text { overflow-wrap: anywhere; }
h1 { font-size: 1.7em; margin: 0 0 .7em; }
h2 { font-size: 1.2em; margin: 1.8em 0 .6em; padding-bottom: .3em; border-bottom: 2px solid #1f5a94; }
h3 { font-size: 1em; margin: 1.2em 0 .2em; }
p { margin: .5em 0; }
.note { color: #556070; font-size: .9em; break-after: avoid; }
.alert { padding: .4em .7em; border-left: 4px solid #b3261e; background: #fbeceb; }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(7.5em, 1fr)); gap: .5em; margin: 1em 0; }
dl div { padding: .55em .7em; background: #f1f4f8; break-inside: avoid; }
dt { color: #556070; font-size: .85em; }
dd { margin: 0; font-size: 1.25em; font-weight: 600; white-space: nowrap; }
.table { overflow-x: auto; margin: .6em 0; }
table { width: 100%; border-collapse: collapse; font-size: .92em; font-variant-numeric: tabular-nums; }
th, td { padding: .25em .55em; text-align: right; border-bottom: 1px solid #e1e5ea; }
th { color: #556070; border-bottom-color: #8894a3; vertical-align: bottom; }
td { white-space: nowrap; }
.text, .words { text-align: left; }
td.words { white-space: normal; }
td.text { white-space: normal; width: 26%; min-width: 7em; }
tr, figure { break-inside: avoid; }
.total { font-weight: 600; }
.warning { background: #fdf3dc; }
p.warning { padding: .4em .7em; border-left: 4px solid #d9822b; }
.binding { background: #fdf3dc; font-weight: 600; }
.broken { background: #fbeceb; color: #8f1d17; font-weight: 600; }
figure { margin: .5em 0; }
img { display: block; width: 100%; }
@media print { body { max-width: none; margin: 0; padding: 0; font-size: 9.5pt; } .table { overflow: visible; } }
"""


def document(title: str, parts: Iterable[str]) -> str:
    head = [
        '<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        element("title", title),
        f"<style>{_STYLE}</style>",
    ]
    lines = ["<!DOCTYPE html>", '<html lang="en">', "<head>", *head, "</head>", "<body>", element("h1", title), *parts]
    return "\n".join([*lines, "</body>", "</html>", ""])


def element(tag: str, text: object, style: str = "") -> str:
    return f"{_opening(tag, style)}{html.escape(printable(text))}</{tag}>"


def figures(values: Mapping[str, str]) -> str:
    pairs = (f"<div>{element('dt', name)}{element('dd', value)}</div>" for name, value in values.items())
    return f"<dl>{''.join(pairs)}</dl>"


def section(table: Table) -> list[str]:
    """Lay out a table under its heading. A row's "status" is its class."""
    if not table.rows:
        return [element("h2", table.title), element("p", table.if_empty)] if table.if_empty else []
    columns = table.shown("page")
    kinds = ["text", *("words" if column.form is str else "" for column in columns[1:])]

    def line(tag: str, cells: Iterable[str], style: str = "") -> str:
        inner = "".join(element(tag, cell, kind) for kind, cell in zip(kinds, cells, strict=True))
        return f"{_opening('tr', style)}{inner}</tr>"

    head = line("th", (column.title for column in columns))
    body = "\n".join(
        line("td", (column.cell(row, "\N{EN DASH}") for column in columns), row.get("status", "").lower())
        for row in table.rows
    )
    if table.total:
        body += "\n" + line("td", (column.cell(table.total, "") for column in columns), "total")
    markup = f'<div class="table"><table>\n<thead>{head}</thead>\n<tbody>\n{body}\n</tbody></table></div>'
    return [element("h2", table.title), element("p", table.note, "note"), markup]


def picture(draw: Callable[[Any], Any], inches: float, description: str) -> str:
    """Embed what `draw` puts on the axes that it is given, whatever the caller's Matplotlib style and backend."""
    style = {"svg.fonttype": "none", "svg.hashsalt": "temperwalk", "font.size": 9}
    image = io.BytesIO()
    with require("matplotlib.style", "plot").context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")  # Browsers draw it.
        figure = require("matplotlib.figure", "plot").Figure(figsize=(7.6, inches), layout="constrained")
        draw(with_light_frame(figure.subplots()))
        figure.savefig(image, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    source = f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
    return f'<figure><img alt="{html.escape(printable(description))}" src="{source}"></figure>'


def _opening(tag: str, style: str) -> str:
    return f'<{tag} class="{style}">' if style else f"<{tag}>"
