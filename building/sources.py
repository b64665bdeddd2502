"""The source as mypyc is given it. Two rewrites spare every rule from having to know that it is compiled.

- A module's constants, such as `REST_MS = 180_000`, are marked `Final`, so that they are not looked up at each use.
- A `Record` becomes a native class. As the msgspec Struct that it is in the source, each of its fields would be read
  through the interpreter, and compiling would gain nothing.
"""

import ast
import re
from collections.abc import Collection

_IS_CONSTANT = re.compile(r"_?[A-Z][A-Z0-9_]+").fullmatch
_IMPORTS = (
    "from typing import Any, ClassVar, Final; "
    "from msgspec import convert; from mypy_extensions import mypyc_attr"
)
_PLAIN = {"int", "float", "str", "bytes", "bool"}

_RECORD = """
@mypyc_attr(acyclic=True)
class Record:
    __struct_fields__: ClassVar[tuple[str, ...]] = ()
    def as_row(self) -> tuple[Any, ...]:
        raise NotImplementedError
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and type(other) is type(self) and other.as_row() == self.as_row()
    def __hash__(self) -> int:
        return hash(self.as_row())
    def __repr__(self) -> str:
        return f"{type(self).__name__}{self.as_row()!r}"
    def __reduce__(self) -> Any:
        return type(self), self.as_row()
"""


def records_in(source: str) -> list[str]:
    return [
        node.name for node in ast.parse(source).body if isinstance(node, ast.ClassDef) and _is_record(node)
    ]


def rewritten(source: str, records: Collection[str]) -> str:
    """`records` are the names of all. Lines keep their numbers, for tracebacks, up to a module's first record."""
    lines, (docstring, *statements) = source.split("\n"), ast.parse(source).body
    for node in reversed(statements):
        first = node.lineno - 1
        if isinstance(node, ast.ClassDef) and (node.name == "Record" or _is_record(node)):
            lines[first : node.end_lineno] = [_RECORD if node.name == "Record" else _native(node, records)]
        elif isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            if _IS_CONSTANT(target.id):
                lines[first] = lines[first].replace(target.id, f"{target.id}: Final", 1)
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Tuple):
            pairs = zip(getattr(node.targets[0], "elts", ()), node.value.elts, strict=True)
            named = [(ast.unparse(name), ast.unparse(value)) for name, value in pairs]
            if node.lineno == node.end_lineno and all(_IS_CONSTANT(name) for name, _ in named):
                lines[first] = "; ".join(f"{name}: Final = {value}" for name, value in named)
    lines[(docstring.end_lineno or 1) - 1] += f"; {_IMPORTS}"
    return "\n".join(lines)


def _is_record(node: ast.ClassDef) -> bool:
    return [ast.unparse(base) for base in node.bases] == ["Record"]


def _native(node: ast.ClassDef, records: Collection[str]) -> str:
    """The class with what msgspec would have given it: a constructor, and the way to and from its stored row."""
    fields = [one for one in node.body if isinstance(one, ast.AnnAssign)]
    names = [ast.unparse(one.target) for one in fields]
    parameters, assignments, readings = [], [], []
    for place, (name, field) in enumerate(zip(names, fields, strict=True)):
        kind, reading = ast.unparse(field.annotation), _reading(field.annotation, f"row[{place}]", records)
        default = field.value and re.sub(r"field\(default_factory=(\w+)\)", r"\1()", ast.unparse(field.value))
        if default in ("[]", "{}") or (default or "").endswith("()"):
            parameters.append(f"{name}: {kind} | None = None")
            assignments.append(f"self.{name}: {kind} = {default} if {name} is None else {name}")
        else:
            parameters.append(f"{name}: {kind}" + (f" = {default}" if default else ""))
            assignments.append(f"self.{name}: {kind} = {name}")
        readings.append(f"{reading} if size > {place} else {default}" if default else reading)
    methods = [ast.unparse(one) for one in node.body if isinstance(one, ast.FunctionDef)]
    body = [
        f"__struct_fields__: ClassVar[tuple[str, ...]] = {tuple(names)!r}",
        f"def __init__(self, {', '.join(parameters)}) -> None: {'; '.join(assignments)}",
        f"def as_row(self) -> tuple[Any, ...]: return {''.join(f'self.{name}, ' for name in names)}",
        "@staticmethod",
        f"def from_row(row: list[Any]) -> '{node.name}': size = len(row); return {node.name}({', '.join(readings)})",
        *(line for method in methods for line in method.split("\n")),
    ]
    head = f"from state_schemas.record import from_row\n@mypyc_attr(acyclic=True)\nclass {node.name}(Record):"
    return "\n    ".join([head, *body])


def _reading(kind: ast.expr, value: str, records: Collection[str]) -> str:
    """The expression that makes a field of this type from what MessagePack gave."""
    item = f"item{len(value)}"
    match kind:
        case ast.Name(name) if name in _PLAIN:
            return value
        case ast.Name(name) if name in records:
            return f"{name}.from_row({value})"
        case ast.BinOp(left, ast.BitOr(), ast.Constant(None)):
            inner = _reading(left, value, records)
            return value if inner == value else f"(None if {value} is None else {inner})"
        case ast.Subscript(ast.Name("list"), inner_kind):
            return f"[{_reading(inner_kind, item, records)} for {item} in {value}]"
        case ast.Subscript(ast.Name("dict"), ast.Tuple([_, inner_kind])):
            return f"{{key: {_reading(inner_kind, item, records)} for key, {item} in {value}.items()}}"
        case ast.Subscript(ast.Name("tuple"), ast.Tuple(kinds)):
            return f"({', '.join(_reading(one, f'{value}[{n}]', records) for n, one in enumerate(kinds))})"
        case _:
            return f"convert({value}, {ast.unparse(kind)}, dec_hook=from_row)"
