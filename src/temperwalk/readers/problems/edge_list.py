"""The rows ``i j weight`` of an edge list, and its header, whatever they stand for."""

import re
from fractions import Fraction
from typing import NoReturn

import attrs
import numpy as np

from temperwalk.readers.problems.lines import Lines
from temperwalk.readers.problems.problem import MAX_ID
from temperwalk.readers.problems.whole_numbers import exact_number, floats_would_round

_ROW = "expected two ids and a weight"
_BLOCK = 4096  # rows that are parsed at a time, so that a bad one is soon found
_MARK = re.compile(r"^[ \t]*[ae](?=[ \t])", re.MULTILINE | re.IGNORECASE)  # DIMACS's arcs and edges
_NETWORKX = re.compile(r"\{(?:'weight': ([^,{}\n]+))?\}")
_SPACED = re.compile(r"\d[ \t]+\d+[ \t]+[-+]?\d*,\d")  # Spaces separate the fields, so this comma is in a number.
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_SPACES = str.maketrans({"−": "-", "\xa0": " "} | dict.fromkeys(";|\"'", " "))
_WEIGHT_HEADINGS = {"w", "weight", "weights", "q", "value", "cost", "bias", "coefficient"}
_END_HEADINGS = {"source", "target", "from", "to", "src", "dst", "u", "v", "i", "j"}
_IGNORED_HEADINGS = {"", "id", "index", "edge"}
# The comments in which QOBLIB and QUBOTools give the rest of the objective, up to the number
_COMMENT_START = r'^[ \t"]*+(?:c[ \t]|[#%/]+)?[ \t]*'
_OFFSET = r"(?:(?:the|obj|objective|energy|constant|qubo|ising)[ _]?)*(?:offset|constant)(?: term| of objective| is)*"
_SCALE = r"(?:objective[ _]?)?scal(?:e|ing)(?:[ _]?factor)?"
_STATED = r'[ \t:=,;"]+([-+−.\d].*)'
# ZIMPL copies its source into comments, and any scale in that is already in the coefficients.
_ZIMPL_SOURCE = re.compile(r"# (?:param \S+\s*:=|(?:minimize|maximize) \w+:.*;)")
# Other ways to give an offset or a scale. A graph may be "large-scale".
_MENTION = re.compile(
    r"^(?=.*offset).*\d"
    r"|(?<!large.)(?<!small.)(?:scal(?:e|ed|ing)|constant)(?:[\W_]|factor|term|by|of|is)*\d",
    re.IGNORECASE,
)


@attrs.frozen(eq=False)
class EdgeList:
    """`pairs` holds positions in `ids`.

    `weights` is None if the rows have none, and holds fractions if floats would round the costs.
    The file's objective is `scale` times the sum of `offset` and the rows' terms.
    """

    ids: np.ndarray
    pairs: np.ndarray
    weights: np.ndarray | None
    has_header: bool
    declared: range
    offset: float
    scale: float
    notes: list[str]


@attrs.frozen
class _Header:
    line: int
    variables: int
    rows: int | None


@attrs.define
class _Rows:
    """The lines that hold anything, with spaces between their fields, and where each is."""

    lines: Lines
    texts: list[str]
    numbers: list[int]

    @classmethod
    def of(cls, lines: Lines) -> "_Rows":
        body = _MARK.sub("", lines.body) if lines.kind or lines.body.lstrip()[:1].isalpha() else lines.body
        if "{" in body:
            body = _NETWORKX.sub(lambda found: found[1] or "1", body)
        body = body.translate(_SPACES)
        decimal_comma = "," in body and _SPACED.search(body) is not None
        every = body.replace(",", "." if decimal_comma else " ").split("\n")
        numbers = [number for number, text in enumerate(every, lines.first) if text and not text.isspace()]
        if decimal_comma and all(_THOUSANDS.fullmatch(word) for word in body.split() if "," in word):
            number = lines.first + body.count("\n", 0, body.index(","))
            lines.refuse(number, "that comma may mark decimals or thousands; write a point, or nothing")
        if decimal_comma and "." in body:
            number = lines.first + body.count("\n", 0, body.index("."))
            lines.refuse(
                number, "the file has decimal commas, so that point may mark thousands; write one or the other"
            )
        return cls(lines, [every[number - lines.first] for number in numbers], numbers)

    def refuse(self, row: int, reason: str) -> NoReturn:
        self.lines.refuse(self.numbers[row], reason)

    def check(self, wrong: np.ndarray | np.bool, reason: str) -> None:
        if wrong.any():
            self.refuse(int(wrong.argmax()), reason)

    def width(self, row: int) -> int:
        return len(self.texts[row].split())

    def table(self, width: int, reason: str) -> np.ndarray:
        table = np.empty((len(self.texts), width))
        for first in range(0, len(table), _BLOCK):
            texts = self.texts[first : first + _BLOCK]
            if (block := _numbers(texts, width)) is None:
                self.refuse(first + next(i for i, text in enumerate(texts) if _numbers([text], width) is None), reason)
            table[first : first + _BLOCK] = block
        return table

    def take_header(self, width: int, reason: str) -> _Header:
        """Remove the first row. It is ``n``, ``n rows``, ``n rows flag`` or, as for a matrix, ``n n rows``."""
        sizes = _numbers(self.texts[:1], width)
        if sizes is None or (sizes < 0).any() or (sizes % 1).any():
            self.refuse(0, reason)
        del self.texts[0]
        variables, *rest = map(int, sizes[0])
        if rest == [variables, len(self.texts)] or is_matrix_market(self.lines):
            del rest[0]
        return _Header(self.numbers.pop(0), variables, rest[0] if rest else None)


def is_matrix_market(lines: Lines) -> bool:
    return lines.head.lstrip().lower().startswith("%%matrixmarket")


def read_edge_list(lines: Lines) -> EdgeList:
    """Read the rows, and check them against the header if there is one."""
    rows = _Rows.of(lines)
    notes = []
    if not rows.texts and not lines.kind:
        raise ValueError("there is no problem here: expected JSON, clauses, or lines of two whole ids and a weight")
    header = _stated_header(rows)
    width = _select_columns(rows)
    table = rows.table(width, _ROW if width == 3 else "expected two ids, as on the first line")
    ends = table[:, :2]
    rows.check(((ends < 0) | (ends % 1 > 0)).any(axis=1), "ids must be whole numbers, from 0 or 1")
    rows.check((ends > MAX_ID).any(axis=1), f"an id is above the size limit of {MAX_ID:,}")
    if header is None and len(table) and _starts_with_header(rows, table):
        header = rows.take_header(width, _ROW)
        table = table[1:]
        notes.append(f"Line {header.line + 1} is taken as the header, and not as an edge")
    if header is not None:
        promised = len(table) if header.rows is None else header.rows
        lines.check_header(header.line, header.variables, promised, len(table), "entry", "entries")
    if not len(table):
        raise ValueError("there are no edges or entries")
    ids, places = np.unique(table[:, :2].astype(np.int64), return_inverse=True)
    pairs = places.reshape(-1, 2)
    declared = range(0) if header is None else _declared(rows, header.variables, ids, pairs)
    _refuse_unread_comments(lines)
    offset = _stated_number(lines, _OFFSET, 0.0)
    scale = _stated_number(lines, _SCALE, 1.0)
    if (offset, scale) != (0, 1):
        notes.append(f"The objective includes the file's offset of {offset:.15g}, and then its scale of {scale:.15g}")
    weights = table[:, 2] if width == 3 else None
    # A format may double the weights, or add up their halves, and either takes one more bit.
    if weights is not None and floats_would_round(np.append(weights, [float(offset), float(scale)]), 2 * scale):
        weights = np.array([Fraction(exact_number(text.split()[2])) for text in rows.texts])
        offset = int(offset)
        scale = int(scale)
    return EdgeList(ids, pairs, weights, header is not None, declared, offset, scale, notes)


def _refuse_unread_comments(lines: Lines) -> None:
    """Refuse a comment that gives an offset or a scale in a form that isn't read, since every cost would be wrong."""
    for found in re.finditer(r"(?:offset|scal|constant).*", lines.text, re.IGNORECASE):
        start = lines.text.rfind("\n", 0, found.start()) + 1
        line = lines.text[start : found.end()]
        is_read = re.match(f"{_COMMENT_START}(?:{_OFFSET}|{_SCALE}){_STATED}", line, re.IGNORECASE)
        if _MENTION.search(line) and not is_read and not _ZIMPL_SOURCE.match(line):
            reason = "give an offset or a scale on a line of its own, as '# offset 9' or '# scale 2', or delete this"
            lines.refuse(lines.text.count("\n", 0, start), reason)


def _stated_number(lines: Lines, name: str, default: float) -> float:
    """Return the number that a comment gives under a name."""
    values: set[float] = set()
    pattern = _COMMENT_START + name + _STATED
    for found in re.finditer(pattern, lines.text, re.MULTILINE | re.IGNORECASE):
        text = found[1].translate(_SPACES).rstrip(", ")
        if is_number := _numbers([text], 1) is not None:
            values.add(exact_number(text))
        if not is_number or len(values) > 1:
            reason = "an offset or a scale is given once, as one number with nothing after it"
            lines.refuse(lines.text.count("\n", 0, found.start()), reason)
    return values.pop() if values else default


def _numbers(texts: list[str], width: int) -> np.ndarray | None:
    try:
        block = np.loadtxt(texts, comments=None, ndmin=2)
    except ValueError:
        return None
    return block if block.shape == (len(texts), width) and np.isfinite(block).all() else None


def _stated_header(rows: _Rows) -> _Header | None:
    """Return a header that can't be mistaken for an edge."""
    lines = rows.lines
    if lines.kind == "qubo":
        variables, nodes, couplers = lines.counts(lines.sizes[1:], 3, "p qubo TOPOLOGY VARIABLES NODES COUPLERS")
        return _Header(lines.first, variables, nodes + couplers)
    if lines.kind:
        return _Header(lines.first, *lines.counts(lines.sizes, 2, f"p {lines.kind} VERTICES EDGES"))
    if is_matrix_market(lines):
        if lines.head.lower().split()[2:5:2] != ["coordinate", "symmetric"]:
            lines.refuse(0, "of Matrix Market's files, only those that are 'coordinate' and 'symmetric' are read")
        return rows.take_header(3, "expected the numbers of rows, columns and entries")
    width = rows.width(0)
    alone = len(rows.texts) == 1
    if width == 1 or (not alone and (width, min(rows.width(1), 3)) in ((2, 3), (3, 2))):
        return rows.take_header(width, "expected a header with the numbers of variables and of entries")
    return None


def _select_columns(rows: _Rows) -> int:
    """Leave the two ids and any weight in each row, and return how many fields that is. Headings may say which."""
    titles = rows.lines.titles
    width = rows.width(0) if rows.texts else 3
    headings = re.split(r"\s*[,;\t|]\s*|\s+", titles[-1][1].lower().replace('"', "")) if titles else []
    weights = [column for column, heading in enumerate(headings) if heading in _WEIGHT_HEADINGS][:1]
    others = [column for column, heading in enumerate(headings) if heading not in _IGNORED_HEADINGS | _WEIGHT_HEADINGS]
    if len(headings) == 3 and weights and width == 2:
        rows.refuse(0, _ROW)
    if len(headings) != width or len(others) < 2 or (len(others) > 3 and not weights):
        return 2 if width == 2 else 3
    named = [column for column in others if headings[column] in _END_HEADINGS]
    columns = (named if len(named) == 2 else others[:2]) + (weights or others[2:])
    if len(set(columns)) < len(columns):
        rows.lines.refuse(titles[-1][0], "put the two ids first, or call the column of weights 'weight'")
    if columns != list(range(width)):
        for row, text in enumerate(rows.texts):
            if len(fields := text.split()) != width:
                rows.refuse(row, f"expected a field under each of the {width} headings")
            rows.texts[row] = " ".join(fields[column] for column in columns)
    return len(columns)


def _starts_with_header(rows: _Rows, table: np.ndarray) -> bool:
    """Whether a first row that looks like an edge is a header: its n covers the other ids, and it counts the rest."""
    variables, second, *third = table[0]
    ends = table[1:, :2]
    found = len(table) - 1
    if variables < ends.max(initial=2):
        return False
    remedy = "If it is an edge, put a line with the numbers of vertices and edges above it"
    if not any(third):  # No file opens with an edge of weight 0, so such a row must be a header with the right count.
        if second > found or found > second > variables:
            rows.refuse(0, f"as a header it promises {second:,.0f} edges, but the file has {found:,}. {remedy}")
        return second == found
    is_square = [second, *third] == [variables, found]
    if not is_square and (second != found or third[0] < 0 or third[0] % 1):
        return False
    could_be_entry = (ends[:, 0] == ends[:, 1]).any() if is_square else second <= variables
    if could_be_entry:
        rows.refuse(0, f"that may be a header or an edge. If it is a header, write '{variables:.0f} {found}'. {remedy}")
    return True


def _declared(rows: _Rows, variables: int, ids: np.ndarray, pairs: np.ndarray) -> range:
    """Return the header's ids. It may also count ids that have gaps between them."""
    first = 0 if ids[0] == 0 or rows.lines.kind == "qubo" else 1
    if ids[-1] < first + variables:
        return range(first, first + variables)
    if len(ids) != variables:
        reason = f"the header numbers the variables from {first} to {first + variables - 1:,}"
        rows.check((ids[pairs] >= first + variables).any(axis=1), reason)
    return range(0)
