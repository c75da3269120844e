"""Giving a lecture: from its demos and the command line to a page."""

import argparse
import atexit
import gc
import inspect
import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

from gpumath.arithmetic.cards import Card
from gpumath.errors import GpuMathError, command_line
from gpumath.output import blocks
from gpumath.output.page import PASSED_ON, Page, emit, writing
from gpumath.places import course_folder, load_specs, specs_origin
from gpumath.runner.card_list import card_list
from gpumath.runner.flags import chosen_demos, parse
from gpumath.runner.inputs import Inputs, parameters_of
from gpumath.runner.needs import why_not
from gpumath.runner.question import Question
from gpumath.runner.quiz import can_ask, give_quiz, pause, take_a_guess
from gpumath.runner.vocabulary import one_demo, say
from gpumath.table.doubts import doubts

Demo = Callable[..., None]

atexit.register(gc.freeze)  # or Python spends a tenth of the run tidying up as it leaves


@dataclass
class Call:
    """What gpumath.lecture() gives a script in place of a command line."""

    arguments: list[str] = field(default_factory=list)
    cards: dict[str, Card] = field(default_factory=dict)
    model: Any = None


_calls: list[Call] = []


@contextmanager
def called(call: Call) -> Iterator[None]:
    _calls.append(call)
    try:
        yield
    finally:
        _calls.pop()


def run(
    introduction: str | None,
    demos: Sequence[Demo],
    *,
    remember: Sequence[str] = (),
    quiz: Callable[..., list[Question]] | None = None,
    measured: Sequence[Demo] = (),
    arguments: Sequence[str] | None = None,
) -> None:
    """Give a lecture, with the flags on the command line or else those in `arguments`.

    The first line of `introduction`, and of each demo's docstring, is its title; the rest is
    printed under it. `measured` demos run with --measure.
    """
    title, opening = _title_and_text(introduction or "A lecture")
    call = (
        _calls[-1]
        if _calls
        else Call([*map(str, sys.argv[1:] if arguments is None else arguments)])
    )
    with nullcontext() if _calls else command_line():
        wanted = parameters_of([*demos, *measured, *([quiz] if quiz else [])])
        flags, specs = parse(title, wanted, call.arguments, for_a_class=True), load_specs()
        specs.CARDS.update(call.cards)
        if call.model is not None:
            if "model" not in wanted:
                raise GpuMathError("this lecture takes no model")
            flags.typed["model"] = call.model
        if _calls:
            flags.format = PASSED_ON
        if flags.list or flags.list_cards:
            return _list(title, demos, measured, flags, specs)

        numbers = chosen_demos(flags.demo, len(demos), len(measured), flags.measure)
        chosen = {number: [*demos, *measured][number - 1] for number in numbers}
        inputs = Inputs(flags, specs, flags.seed)
        questions = _questions(chosen, quiz, inputs) if flags.quiz else []
        _warn(specs, inputs.keys)

        page = Page(flags.format, flags.figures, inputs.file_prefix, inputs.users_names)
        if flags.mark:
            return _mark(title, page, chosen, questions, inputs)
        with writing(page):
            _open(title, inputs)
            if questions:
                return give_quiz(questions, flags.format == "terminal", not flags.no_key)
            if not flags.demo:
                say(opening)
            if flags.step and flags.format == "terminal" and can_ask():
                if not _step_through(chosen, len(demos), inputs):
                    return
            else:
                questions = [q for n, demo in chosen.items() for q in _give_demo(n, demo, inputs)]
            if flags.measure and not measured:
                say("This lecture has nothing to measure; lectures 2 to 5 do.")
            if remember and not flags.demo:
                emit(blocks.Heading("What to remember"))
                emit(blocks.Bullets("", list(remember)), typeset=True)
            _close(title, page, flags, has_quiz=bool(questions or quiz or flags.step))


def _mark(
    title: str, page: Page, chosen: dict[int, Demo], questions: list[Question], inputs: Inputs
) -> None:
    from gpumath.runner import marking

    answers = marking.read_lines(inputs.flags.mark)  # first, so that a bad file prints nothing
    titles = {number: _described(demo)[0] for number, demo in chosen.items()}
    with writing(page):
        _open(title, inputs)
        marking.mark(questions, answers, titles, not inputs.flags.no_key)


def _open(title: str, inputs: Inputs) -> None:
    emit(blocks.Heading(title, is_title=True), typeset=True)
    card, seed = inputs.card, inputs.flags.seed
    say(f"Card: {card.name}, from {specs_origin()}." if not _calls else f"Card: {card.name}.")
    if "model" in inputs.given:
        say(" ".join(inputs.given["model"].notes))
    if seed is not None and not inputs.flags.mark:  # whoever knows the seed can print the key
        emit(blocks.Paragraph(f"This is the sheet for: {seed}"))
        formats = [fmt for fmt in card.sm.tensor_fma if card.has_tensor(fmt)]
        say(
            "Its card's parts have been changed, so use the figures in each question. The formats "
            f"of its tensor cores are: {', '.join(formats) or 'none'}."
        )


def _close(title: str, page: Page, flags: argparse.Namespace, has_quiz: bool) -> None:
    if not (numbered := re.match(r"Lecture (\d+)\.", title)):
        return
    if page.format in ("html", "markdown"):
        from gpumath.runner.terms import terms_in

        page.blocks += terms_in(page.blocks, int(numbered[1]))
    elif page.format == "terminal" and has_quiz and not flags.demo:
        later = next(course_folder().glob(f"{int(numbered[1]) + 1:02}_*.py"), None)
        then = f"Next lecture: {later.name}" if later else "This is the last lecture."
        say(f"Try --step, --demo N or --quiz. {then}")


def _give_demo(
    number: int, demo: Demo, inputs: Inputs, first: Sequence[Question] = ()
) -> list[Question]:
    title, explanation = _described(demo)
    emit(blocks.Heading(title, number=number), typeset=True)
    if reason := why_not(demo, inputs.card, inputs.values_for(demo).get("dtype", "fp16")):
        say(reason)
        return []
    say(explanation)
    for question in first:
        take_a_guess(question)
    with one_demo() as said:
        inputs.call(demo)
    return [replace(question, demo=number) for question in said.questions]


def _asked_by(chosen: dict[int, Demo], inputs: Inputs) -> list[Question]:
    """Run the demos with nobody watching, and keep what they ask."""
    with writing(Page("unseen")), redirect_stdout(io.StringIO()):
        return [each for n, demo in chosen.items() for each in _give_demo(n, demo, inputs)]


def _step_through(chosen: dict[int, Demo], unmeasured: int, inputs: Inputs) -> bool:
    """Did the reader stay to the end?"""
    with suppress(EOFError, KeyboardInterrupt):
        for place, (number, demo) in enumerate(chosen.items()):
            if place:
                pause()
            asked = _asked_by({number: demo}, inputs) if number <= unmeasured else []
            _give_demo(number, demo, inputs, asked[:1])
        return True
    print()
    return False


def _questions(
    chosen: dict[int, Demo], quiz: Callable[..., list[Question]] | None, inputs: Inputs
) -> list[Question]:
    if quiz and inputs.flags.demo:
        raise GpuMathError("this lecture's questions do not belong to its demos; leave out --demo")
    if not (asked := inputs.call(quiz) if quiz else _asked_by(chosen, inputs)):
        raise GpuMathError(
            "there is no question for this card and these flags; run the lecture to see why"
            if inputs.flags.demo or inputs.flags.typed
            else "this lecture has no quiz"
        )
    return asked


def _title_and_text(docstring: str) -> tuple[str, str]:
    title, _, text = inspect.cleandoc(docstring).partition("\n")
    return title, text


def _described(demo: Demo) -> tuple[str, str]:
    return _title_and_text(demo.__doc__ or demo.__name__.replace("_", " ").capitalize())


def _list(
    title: str,
    demos: Sequence[Demo],
    measured: Sequence[Demo],
    flags: argparse.Namespace,
    specs: ModuleType,
) -> None:
    questions = [_described(demo)[0] for demo in demos]
    questions += [f"{_described(demo)[0]} (with --measure)" for demo in measured]
    listing = blocks.Table(["--demo", "Question"], [[n, q] for n, q in enumerate(questions, 1)])
    with writing(Page(flags.format)):
        emit(blocks.Heading(title if flags.list else f"Cards in {specs_origin()}", True))
        for block in [listing] if flags.list else card_list(specs.CARDS):
            emit(block)
    _warn(specs, specs.CARDS if flags.list_cards else [])


def _warn(specs: ModuleType, keys: Iterable[str]) -> None:
    for key in keys:
        for doubt in doubts(specs, key):
            print(f"warning: {blocks.text_of(doubt)}", file=sys.stderr)
