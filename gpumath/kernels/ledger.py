"""The books of a whole program, in either language: its launches, its copies and its mistakes."""

import sys
import time
from collections import Counter
from dataclasses import dataclass

from gpumath.arithmetic.card import Card
from gpumath.arithmetic.gemm import gemm_time
from gpumath.kernels.floors import floors_of
from gpumath.kernels.report import show_report, title
from gpumath.output.blocks import Bullets, Heading
from gpumath.output.page import current_format, emit
from gpumath.output.saying import say
from gpumath.simulator.core.counts import Profile

MOST_KEPT, MOST_SHOWN = 1000, 3  # launches that differ: of all kernels, and of one
MOST_MISTAKES = 20
NEWS_SECONDS = 20
LEGEND = (
    "Busy is the share of a warp's 32 lanes that run a line. A request is one warp's load or "
    "store. Global memory serves it in sectors of 32 bytes, and shared memory in wavefronts, "
    "which are passes over its 32 banks. Lecture 5 explains them. The counts are of {}."
)
SAMPLED = (
    "Only some of {}'s blocks were run, so the program's results will be wrong, and a race in the "
    "other blocks may be missed."
)


@dataclass
class Entry:
    profile: Profile
    seconds: float  # its floor
    times: int = 0


class Ledger:
    def __init__(self, card: Card) -> None:
        self.card, self.launch_seconds = card, gemm_time(card, 1, 1, 1).launch_seconds
        self.entries: dict[object, Entry] = {}
        self.launches, self.problems = Counter[str](), set[object]()
        self.mistakes: dict[str, None] = {}  # of the host's
        self.last: dict[str, tuple[Profile, Entry]] = {}
        self.sampled: set[str] = set()
        self.start = self.last_news = time.monotonic()

    @property
    def has_problems(self) -> bool:
        return bool(self.problems or self.mistakes)

    def launched(self, profile: Profile) -> float:
        """Gives the least time that it could take."""
        if profile is not self.last.get(profile.name, (None,))[0]:  # a repeat is the same object
            self.last[profile.name] = profile, self._entered(profile)
        (entry := self.last[profile.name][1]).times += 1
        self.launches[profile.name] += 1
        self._tell(profile)
        return max(entry.seconds, self.launch_seconds)

    def _entered(self, profile: Profile) -> Entry:
        counts = [(at.number, *vars(c).values()) for at, c in profile.by_line.items()]
        key = (
            title(profile),
            profile.source[0],
            repr(counts),
            *profile.problems,
            *profile.fp64_lines,
        )
        entry = self.entries.get(key) or Entry(profile, max(floors_of(profile, self.card).values()))
        problems = {(profile.name, each.kind, each.line) for each in profile.problems}
        if (
            len(self.entries) < MOST_KEPT
            or problems - self.problems
            or not self.launches[profile.name]
        ):
            self.entries[key] = entry
        self.problems |= problems
        return entry

    def _tell(self, profile: Profile) -> None:
        if profile.is_sample and profile.name not in self.sampled:
            self.sampled.add(profile.name)
            note(SAMPLED.format(profile.name))
        now, launches = time.monotonic(), self.launches.total()
        if now - self.last_news > NEWS_SECONDS and launches > 4:
            self.last_news = now
            note(
                f"{launches:,} launches in {now - self.start:.0f} s so far. Only the program knows "
                "how many are left; Ctrl-C stops it, and reports on these."
            )

    def copied(self, way: str, size: int) -> float:
        if way == "DeviceToDevice":
            return 2 * size / self.card.dram_bandwidth
        return (
            size / (self.card.pcie_gb_s * 1e9) if self.card.pcie_gb_s and way != "HostToHost" else 0
        )

    def problem(self, sentence: str) -> None:
        if len(self.mistakes) < MOST_MISTAKES:
            self.mistakes[sentence] = None

    def show(self, program: str) -> None:
        emit(Heading(f"The kernels of {program}", is_title=True))
        if self.mistakes:
            emit(Bullets("Problems in the host's code", [*self.mistakes]))
        if not (entries := [*self.entries.values()]):
            return say("No kernel was run.")
        say(LEGEND.format(entries[0].profile.words.counted))
        shown = entries if current_format() == "json" else _worth_showing(entries)
        for number, entry in enumerate(shown, 1):
            emit(Heading(title(entry.profile), number=number), typeset=True)
            if entry.times > 1:
                say(f"It was launched {entry.times:,} times with these counts, which are for one.")
            show_report(entry.profile, self.card)
        for name, launches in self.launches.items():
            if others := launches - sum(each.times for each in shown if each.profile.name == name):
                say(
                    f"{name} was launched {others:,} more time{'s' * (others > 1)}, with other "
                    "counts and no other problem."
                )


def _worth_showing(entries: list[Entry]) -> list[Entry]:
    """Each kernel's dearest launches, and any other that has a problem of its own."""
    chosen, kernels, problems = set[int](), Counter[object](), set[object]()
    for entry in sorted(entries, key=lambda each: -each.seconds):
        kernel = entry.profile.name
        own = {(kernel, each.kind, each.line) for each in entry.profile.problems}
        if kernels[kernel] < MOST_SHOWN or own - problems:
            chosen.add(id(entry))
            kernels[kernel] += 1
            problems |= own
    return [entry for entry in entries if id(entry) in chosen]


def note(sentence: str) -> None:
    print(f"note: {sentence}", file=sys.stderr, flush=True)
