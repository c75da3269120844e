"""Steps that only work out a value. The commonest ones on integers keep a Sliding value sliding."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpumath.simulator.cpp.device.addresses import SHARED
from gpumath.simulator.cpp.device.arithmetic import ORDERS, operation
from gpumath.simulator.cpp.device.operands import Operands, Step, parts_of
from gpumath.simulator.cpp.device.ptx import TYPES, Instruction
from gpumath.simulator.cpp.device.values import SIGNED, UNSIGNED, Memo, seen_as


def translate(instruction: Instruction, operands: Operands) -> Step | None:
    words, texts = instruction.words, instruction.operands
    if words[-1] not in TYPES and words[0] != "cvta":
        return None
    if not all(map(operands.is_known, [part for text in texts for part in parts_of(text)])):
        return None
    if words[:2] == ["cvta", "shared"] and operands.is_set_by(texts[1], "cvt", "u64", "u32"):
        words, texts = ["add", "s64"], [*texts, str(SHARED)]  # nvcc keeps only the low half
        instruction = instruction._replace(words=words, operands=texts)
    if words[0] in ("mov", "cvta"):  # with one address space, a conversion changes nothing
        return _move(texts, TYPES[words[-1]], operands)
    if not (found := operation(*words)) or any("|" in text or "!" in text for text in texts):
        return None
    types = [found.takes[min(n, len(found.takes) - 1)] for n in range(len(texts) - 1)]
    sources = [operands.source(text, dtype) for text, dtype in zip(texts[1:], types, strict=True)]
    target, width = operands.target(texts[0]), operands.function.width(texts[0])
    function = found.function
    if (
        width > found.gives.itemsize and found.gives.kind in "iu"
    ):  # as a byte is, in a wider register
        function = lambda *values: found.function(*values).astype(SIGNED[width])  # noqa: E731
    elif "f" not in "".join(word for word in words if word in TYPES) and (
        step := _sliding(instruction, sources, target)
    ):
        return step

    if words[0] == "selp":

        def choose(machine: Any, registers: list[Any]) -> None:
            a, b, test = values = [registers[slot] for slot in sources]
            is_shared = type(test) is np.bool_
            registers[target] = (
                (a if test else b) if is_shared else machine.memo.apply(function, types, values)
            )

        return choose

    def of_floats(machine: Any, registers: list[Any]) -> None:
        registers[target] = function(*map(seen_as, [registers[slot] for slot in sources], types))

    def of_integers(machine: Any, registers: list[Any]) -> None:
        registers[target] = machine.memo.apply(function, types, [registers[n] for n in sources])

    return of_floats if found.gives.kind == "f" else of_integers


def _sliding(instruction: Instruction, sources: list[int], target: int) -> Step | None:
    if instruction.words[-1] == "pred":
        return _on_truths(instruction.words[0], sources[0], sources[-1], target)
    if not (work := _work(instruction, *[*sources, 0, 0][:3])):
        return None

    def step(machine: Any, registers: list[Any]) -> None:
        registers[target] = work(machine.memo, registers)

    return step


def _work(instruction: Instruction, a: int, b: int, c: int) -> Callable[[Memo, Any], Any] | None:
    *name, kind = instruction.words
    dtype, by = TYPES[kind], instruction.operands[-1]
    signed, wide = SIGNED[dtype.itemsize], SIGNED.get(2 * dtype.itemsize, dtype)

    def wide_product(memo: Memo, r: list[Any]) -> Any:
        size = wide.itemsize
        return memo.multiply(memo.resize(r[a], dtype, size), memo.resize(r[b], dtype, size), wide)

    match name:
        case ["add"]:
            return lambda memo, r: memo.add(r[a], r[b], signed)
        case ["sub"]:
            minus = signed.type(-1)
            return lambda memo, r: memo.add(r[a], memo.multiply(r[b], minus, signed), signed)
        case ["mul", "lo"]:
            return lambda memo, r: memo.multiply(r[a], r[b], signed)
        case ["mad", "lo"]:
            return lambda memo, r: memo.add(memo.multiply(r[a], r[b], signed), r[c], signed)
        case ["mul", "wide"]:
            return wide_product
        case ["mad", "wide"]:
            return lambda memo, r: memo.add(wide_product(memo, r), r[c], wide)
        case ["shl"] if by.isdecimal() and int(by) < 8 * dtype.itemsize - 1:
            factor = signed.type(2 ** int(by))
            return lambda memo, r: memo.multiply(r[a], factor, signed)
        case ["or"]:
            return lambda memo, r: memo.bitwise_or(r[a], r[b], signed)
        case ["cvt", to] if to in TYPES:
            return lambda memo, r: memo.resize(r[a], dtype, TYPES[to].itemsize)
        case ["setp", test] if test in ORDERS:
            compared = signed if test in ("eq", "ne") else dtype
            return lambda memo, r: memo.compare(ORDERS[test], r[a], r[b], compared)
    return None


def _on_truths(name: str, a: int, b: int, target: int) -> Step | None:
    """A truth that all lanes share may settle the matter."""
    if name not in ("and", "or"):
        return None
    function, types = np.logical_and if name == "and" else np.logical_or, [TYPES["pred"]] * 2

    def step(machine: Any, registers: list[Any]) -> None:
        x, y = (
            (registers[a], registers[b])
            if type(registers[a]) is np.bool_
            else (registers[b], registers[a])
        )
        if type(x) is np.bool_:
            registers[target] = y if x == (name == "and") else x
        else:
            registers[target] = machine.memo.apply(function, types, (x, y))

    return step


def _move(texts: list[str], dtype: Any, operands: Operands) -> Step:
    """With braces on one side, it packs or unpacks."""
    into, out_of = parts_of(texts[0]), parts_of(texts[1])
    part = UNSIGNED[dtype.itemsize // max(len(into), len(out_of))]
    sources = [operands.source(text, dtype if len(out_of) == 1 else part) for text in out_of]
    targets, whole = [*map(operands.target, into)], UNSIGNED[dtype.itemsize]
    (source, *_), (target, *_) = sources, targets

    def copy(machine: Any, registers: list[Any]) -> None:
        value = registers[source]
        is_symbol = (
            type(value) is np.int64 and dtype.itemsize == 4
        )  # a short address of shared memory
        registers[target] = seen_as(value, dtype) if is_symbol else value

    def pack(machine: Any, registers: list[Any]) -> None:
        result = whole.type(0)
        for place, slot in enumerate(sources):
            result = result | seen_as(registers[slot], part).astype(whole) << whole.type(
                8 * part.itemsize * place
            )
        registers[target] = result

    def unpack(machine: Any, registers: list[Any]) -> None:
        value = seen_as(registers[source], whole)
        for place, slot in enumerate(targets):
            registers[slot] = (value >> whole.type(8 * part.itemsize * place)).astype(part)

    return pack if len(sources) > 1 else unpack if len(targets) > 1 else copy
