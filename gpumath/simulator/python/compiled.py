"""What a compiler would see in a function's text. Each fact is pinned to its node, once."""

import ast
from typing import Any

SWAPS = ("cas", "compare_and_swap")


def fact(node: object, name: str) -> Any:
    return getattr(node, name, 0)


def _pin(node: ast.AST, **facts: object) -> None:
    vars(node).update(facts)


def study(function: ast.FunctionDef) -> None:
    nodes = list(ast.walk(function))
    calls = [node for node in nodes if isinstance(node, ast.Call) and node.args]
    swapped = {ast.unparse(call.args[0]) for call in calls if fact(call.func, "attr") in SWAPS}
    for node in nodes:
        if isinstance(node, ast.Expr):
            _pin(node.value, is_dropped=True)
        elif isinstance(node, ast.Subscript) and swapped and ast.unparse(node.value) in swapped:
            _pin(node.value, is_swapped=True)
        elif isinstance(node, ast.If):
            _pin(node, else_returns=_only_returns(node.orelse) and not _only_returns(node.body))


def _only_returns(statements: list[ast.stmt]) -> bool:
    """So nobody need wait for the lanes that go this way."""
    names = [fact(node, "attr") or "" for each in statements for node in ast.walk(each)]
    has_meeting = any("sync" in name for name in names)
    return bool(statements) and isinstance(statements[-1], ast.Return) and not has_meeting
