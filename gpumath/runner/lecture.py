"""Giving a lecture: from its demos and the command line to a page."""

import atexit
import gc
import inspect
import io
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from types import ModuleType

from gpumath.errors import GpuMathError, command_line
from gpumath.output import blocks
from gpumath.output.page import Page, emit, writing
from gpumath.places import load_specs, specs_origin
from gpumath.runner.card_list import card_list
from gpumath.runner.flags import chosen_demos, parse
from gpumath.runner.inputs import Inputs, parameters_of
from gpumath.runner.needs import why_not
from gpumath.runner.question import Question
from gpumath.runner.quiz import give_quiz
from gpumath.runner.vocabulary import one_demo, say
from gpumath.table.doubts import doubts

Demo = Callable[..., None]

atexit.register(gc.freeze)  # or Python spends a tenth of the run tidying up as it leaves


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
    with command_line():
        wanted = parameters_of([*demos, *measured, *([quiz] if quiz else [])])
        flags = parse(title, wanted, [*map(str, sys.argv[1:] if arguments is None else arguments)])
        specs = load_specs()
        if flags.list or flags.list_cards:
            with writing(Page(flags.format)):
                emit(blocks.Heading(title if flags.list else f"Cards in {specs_origin()}", True))
                for block in _demo_list(demos, measured) if flags.list else card_list(specs.CARDS):
                    emit(block)
            _warn(specs, specs.CARDS if flags.list_cards else [])
            return

        chosen = chosen_demos(flags.demo, len(demos), len(measured), flags.measure)
        inputs = Inputs(flags, specs)
        questions = _questions(demos, quiz, inputs) if flags.quiz else []
        _warn(specs, inputs.keys)

        with writing(Page(flags.format, flags.figures, inputs.file_prefix, inputs.users_names)):
            emit(blocks.Heading(title, is_title=True), typeset=True)
            say(f"Card: {inputs.card.name}, from {specs_origin()}.")
            if "model" in inputs.given:
                say(" ".join(inputs.given["model"].notes))
            if questions:
                give_quiz(questions, on_terminal=flags.format == "terminal")
                return
            if not flags.demo:
                say(opening)
            for number in chosen:
                _give_demo(number, [*demos, *measured][number - 1], inputs)
            if flags.measure and not measured:
                say("This lecture has nothing to measure; lectures 2 to 5 do.")
            if remember and not flags.demo:
                emit(blocks.Heading("What to remember"))
                emit(blocks.Bullets("", list(remember)), typeset=True)


def _give_demo(number: int, demo: Demo, inputs: Inputs) -> list[Question]:
    title, explanation = _described(demo)
    emit(blocks.Heading(title, number=number), typeset=True)
    if reason := why_not(demo, inputs.card, inputs.values_for(demo).get("dtype", "fp16")):
        say(reason)
        return []
    say(explanation)
    with one_demo() as said:
        inputs.call(demo)
    return said.questions


def _questions(
    demos: Sequence[Demo], quiz: Callable[..., list[Question]] | None, inputs: Inputs
) -> list[Question]:
    """Run the demos with nobody watching, and keep what they ask."""
    if quiz:
        asked = inputs.call(quiz)
    else:
        with writing(Page("unseen")), redirect_stdout(io.StringIO()):
            asked = [each for demo in demos for each in _give_demo(0, demo, inputs)]
    if not asked:
        raise GpuMathError("this lecture has no quiz")
    return asked


def _title_and_text(docstring: str) -> tuple[str, str]:
    title, _, text = inspect.cleandoc(docstring).partition("\n")
    return title, text


def _described(demo: Demo) -> tuple[str, str]:
    return _title_and_text(demo.__doc__ or demo.__name__.replace("_", " ").capitalize())


def _demo_list(demos: Sequence[Demo], measured: Sequence[Demo]) -> list[blocks.Block]:
    questions = [_described(demo)[0] for demo in demos]
    questions += [f"{_described(demo)[0]} (with --measure)" for demo in measured]
    return [blocks.Table(["--demo", "Question"], [[n, q] for n, q in enumerate(questions, 1)])]


def _warn(specs: ModuleType, keys: Iterable[str]) -> None:
    for key in keys:
        for doubt in doubts(specs, key):
            print(f"warning: {blocks.text_of(doubt)}", file=sys.stderr)
