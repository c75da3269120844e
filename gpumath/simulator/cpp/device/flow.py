"""A function's basic blocks, in an order in which always running the lowest rejoins the lanes.

Each loop's blocks stand together, and all its ways back go through one last block, its latch. So
lanes that have parted wait for each other at the first place where their paths meet.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from gpumath.simulator.cpp.device.ptx import Function, Instruction

ENDINGS = ("ret", "exit", "trap")


@dataclass(eq=False)
class Block:
    instructions: list[Instruction] = field(default_factory=list)
    targets: list["Block"] = field(default_factory=list)  # with a guard: where it holds, and not
    guard: str = ""
    number: int = 0
    loop: list["Block"] = field(default_factory=list)  # if this is a latch, all its loop's blocks
    starts_loop: bool = False

    # machine.py's translation of it.
    steps: list[Any] = field(default_factory=list)
    condition: int = 0
    live: set[int] = field(default_factory=set)  # registers that may be read before they are set
    meets: bool = False  # it has a barrier, a shuffle or the like


def blocks_of(function: Function) -> list[Block]:
    order = _ordered(_reached([first := _cut(function)]), first)
    for number, block in enumerate(order):
        block.number = number
    return order


def _cut(function: Function) -> Block:
    """Returns the first block."""
    labelled = {each: Block() for each in function.body if isinstance(each, str)}
    jumps = {
        each.operands[0]
        for each in function.body
        if not isinstance(each, str) and each.words[0] == "bra"
    }
    first = block = Block()
    for each in function.body:
        if isinstance(each, str):
            if each in jumps:
                block.targets, block = [labelled[each]], labelled[each]
            continue
        after, is_jump = Block(), each.words[0] == "bra"
        if (
            each.guard
        ):  # a guarded instruction gets a block of its own, as if it had a branch round it
            side = labelled[each.operands[0]] if is_jump else Block([each])
            side.targets += [] if is_jump or each.words[0] in ENDINGS else [after]
            block.instructions += [each] * is_jump
            block.guard = each.guard.removeprefix("!")
            block.targets, block = [after, side] if each.guard[0] == "!" else [side, after], after
        else:
            block.instructions.append(each)
            if is_jump or each.words[0] in ENDINGS:
                block.targets, block = [labelled[each.operands[0]]] if is_jump else [], after
    return first


def _reached(
    starts: Iterable[Block], onward: Callable[[Block], Iterable[Block]] = lambda b: b.targets
) -> list[Block]:
    found, stack = dict[Block, None](), list(starts)
    while stack:
        if (block := stack.pop()) not in found:
            found[block] = None
            stack += onward(block)
    return list(found)


def _ordered(blocks: list[Block], head: Block) -> list[Block]:
    """Of these blocks, none of which leads back to their head."""
    inside, loops = set(blocks), dict[Block, list[Block]]()
    sources: dict[Block, list[Block]] = {block: [] for block in blocks}
    for block in blocks:
        for target in inside.intersection(block.targets):
            sources[target].append(block)
    placed = set[Block]()

    def unplaced_sources(block: Block) -> list[Block]:
        return [each for each in sources[block] if each not in placed]

    for block in _latest_to_finish_first(head, inside):  # Kosaraju's way to find the loops
        if block not in placed:
            members = _reached([block], unplaced_sources)
            placed.update(members)
            loops[block] = members

    order = []
    for first, members in loops.items():
        if len(members) == 1 and first not in first.targets:
            order.append(first)
            continue
        latch, first.starts_loop = Block(), True
        for block in members:
            block.targets = [latch if target is first else target for target in block.targets]
        body = _ordered(members, first)
        latch.targets, latch.loop = [first], [*body, latch]
        order += latch.loop
    return order


def _latest_to_finish_first(head: Block, inside: set[Block]) -> list[Block]:
    finished, seen, stack = [], {head}, [(head, iter(head.targets))]
    while stack:
        targets = stack[-1][1]
        if (target := next((t for t in targets if t in inside and t not in seen), None)) is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(target)
            stack.append((target, iter(target.targets)))
    return finished[::-1]


def mark_live(blocks: list[Block], read_first: list[set[int]], written: list[set[int]]) -> None:
    has_changed = True
    while has_changed:
        has_changed = False
        for block in reversed(blocks):
            later = set[int]().union(*[target.live for target in block.targets])
            live = read_first[block.number] | later - written[block.number]
            has_changed, block.live = has_changed or live != block.live, live


def is_way_out(waiting: Block, meeting: Block) -> bool:
    """Will lanes that wait there return, with no more to do with the lanes that meet here?

    They will not if they have work ahead that those lanes are all bound to do as well.
    """
    ahead = _reached([waiting])
    if any(block.meets for block in ahead):
        return False
    work = [
        b for b in ahead if any(each.words[0] not in (*ENDINGS, "bra") for each in b.instructions)
    ]

    def can_be_avoided(block: Block) -> bool:
        others = _reached([meeting], lambda each: [] if each is block else each.targets)
        return any(not each.targets and each is not block for each in others)

    return all(map(can_be_avoided, work))
