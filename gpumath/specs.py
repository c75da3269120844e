"""Running a user's hw_specs.py, and saying where it is wrong."""

import ast
import dataclasses
import re
import traceback
from pathlib import Path
from types import ModuleType

from gpumath.arithmetic.cards import SM, Adder, Card
from gpumath.checks import check_number
from gpumath.errors import GpuMathError
from gpumath.names import squash, unknown

_ARITHMETIC = [
    f"{kind}_{op}" for op in ("add", "mult") for kind in ("int8", "int32", "fp16", "fp32")
]
_SRAM = [f"sram_{size}_read64" for size in ("8KB", "32KB", "1MB")]
_AT_45NM = [*_ARITHMETIC, *_SRAM, "dram_read64_low", "dram_read64_high", "instr_total"]
_AT_7NM = [*_ARITHMETIC, *_SRAM, "ddr_read64", "hbm2_read64_low", "hbm2_read64_high"]
NEEDED_KEYS = {
    "CARDS": [],
    "ENERGY_45NM_PJ": _AT_45NM,
    "ENERGY_LABELS": _AT_45NM,
    "ENERGY_7NM_PJ": _AT_7NM,
}


def read_specs(path: Path) -> ModuleType:
    """Execute the file afresh: a cached .pyc can miss an edit made within the same second."""
    specs = ModuleType("hw_specs")
    specs.__file__ = str(path)
    try:
        source = path.read_bytes()
        exec(compile(source, str(path), "exec"), vars(specs))
    except Exception as problem:
        raise _explain(problem, path) from None
    for name in NEEDED_KEYS:
        try:
            _check_table(name, getattr(specs, name, None))
        except GpuMathError as mistake:
            raise _located(path, _line_of_key(source, name, mistake.field), str(mistake)) from None
    return specs


def find_card(specs: ModuleType, typed: str) -> Card:
    """A card by its key or its name, however the case, spaces and dashes were typed."""
    cards: dict[str, Card] = specs.CARDS
    if typed in cards:
        return cards[typed]
    matches = [key for key in cards if squash(key) == squash(typed)]
    matches = matches or [key for key in cards if squash(cards[key].name) == squash(typed)]
    if len(matches) > 1:
        raise GpuMathError(f"card {typed!r} could be {' or '.join(matches)}; type one exactly")
    if not matches:
        raise unknown("card", typed, cards, "--list-cards shows what hw_specs.py has.")
    return cards[matches[0]]


def _check_table(name: str, table: object) -> None:
    if not isinstance(table, dict) or not table:
        raise GpuMathError(
            f"the lectures need a table named {name}, with entries. "
            "`gpumath init NEW_FOLDER` writes a file to copy it from."
        )
    for key in NEEDED_KEYS[name]:
        if key not in table:
            raise GpuMathError(f"{name} has lost {key!r}, which lecture 1 needs")
    for key, value in table.items():
        entry = f"{name}[{key!r}]"
        if not isinstance(key, str):
            raise GpuMathError(f"the key of {entry} needs quotes", key)
        if name == "CARDS" and not isinstance(value, Card):
            hint = "; is there a comma after its closing bracket?" if type(value) is tuple else ""
            raise GpuMathError(f"{entry} must be a Card(...){hint}", key)
        if name == "CARDS":
            _check_card(entry, key, value)
        if name == "ENERGY_LABELS" and not isinstance(value, str):
            raise GpuMathError(f"{entry} must be text", key)
        if name.endswith("_PJ"):
            try:
                check_number(entry, value)
            except GpuMathError as mistake:
                raise GpuMathError(str(mistake), key) from None


def _check_card(entry: str, key: str, card: Card) -> None:
    """A card checks itself when it is made, but its tables can be edited afterwards."""
    tables = {"tensor_fma": card.sm.tensor_fma, "datasheet_tflops": card.datasheet_tflops}
    try:
        for name, table in tables.items():
            for fmt, value in table.items():
                check_number(f"{name}[{fmt!r}]", value)
    except GpuMathError as mistake:
        raise GpuMathError(f"{entry}: {mistake}", key) from None


def _explain(problem: Exception, path: Path) -> GpuMathError:
    frames = [f for f in traceback.extract_tb(problem.__traceback__) if f.filename == str(path)]
    if not frames:  # it never began to run
        message = getattr(problem, "msg", str(problem))
        if re.search("null bytes|unicode error|utf-8", message, re.IGNORECASE):
            message = "this is not UTF-8 text; save it as UTF-8"
        elif "positional argument follows" in message:
            message += "; is a keyword missing, or a number written with a comma?"
        return _located(path, getattr(problem, "lineno", None), message)

    message, field = str(problem), getattr(problem, "field", None)
    if misspelt := re.search(r"(\w+)\.__init__.*unexpected keyword argument '(\w+)'", message):
        part = {"SM": SM, "Adder": Adder}.get(misspelt[1], Card)
        field = misspelt[2]
        message = str(unknown("keyword", field, [f.name for f in dataclasses.fields(part)]))
    elif missing := re.search(r"(\w+)\.__init__\(\) missing .*arguments?: (.*)", message):
        message = f"{missing[1]}(...) also needs {missing[2]}"
    elif isinstance(problem, dataclasses.FrozenInstanceError):
        message += "; edit the value where it stands, or use replace(card, field=value)"
    elif isinstance(problem, KeyError):
        message = f"there is no entry {problem} above this line"
    elif not isinstance(problem, GpuMathError):
        message = f"{type(problem).__name__}: {problem}"
    return _located(path, _line_of_keyword(path.read_bytes(), frames[-1].lineno, field), message)


def _line_of_keyword(source: bytes, call_line: int | None, field: str | None) -> int | None:
    """A traceback gives the line where a call starts; the keyword may be further down."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and node.lineno == call_line:
            for keyword in node.keywords:
                if field and keyword.arg == field:
                    return keyword.lineno
    return call_line


def _line_of_key(source: bytes, table: str, key: object) -> int | None:
    """The last line that mentions a key, in a statement that assigns to its table."""
    lines = [
        node.lineno
        for statement in ast.parse(source).body
        if isinstance(statement, ast.Assign | ast.AnnAssign)
        and ast.unparse(statement).startswith(table)
        for node in ast.walk(statement)
        if isinstance(node, ast.Constant) and key is not None and node.value == key
    ]
    return max(lines, default=None)


def _located(path: Path, line: int | None, message: str) -> GpuMathError:
    return GpuMathError(f"{path}{f', line {line}' if line else ''}: {message}")
