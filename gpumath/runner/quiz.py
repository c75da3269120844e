"""--quiz: asked one by one on a terminal, and printed as a sheet anywhere else."""

import sys

from gpumath.errors import GpuMathError
from gpumath.output.blocks import Paragraph, Sheet
from gpumath.output.page import emit
from gpumath.runner.question import NAPKIN, Question


def give_quiz(questions: list[Question], on_terminal: bool) -> None:
    close_enough = f"Within {NAPKIN:.0%} is close enough, except for a count."
    if not (on_terminal and sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        emit(Paragraph(close_enough))
        emit(Sheet([(str(question), question.key, question.working) for question in questions]))
        return

    emit(Paragraph(f"{close_enough} Enter skips a question, and Ctrl-C stops."))
    marks = []
    try:
        for number, question in enumerate(questions, 1):
            emit(Paragraph(f"Q{number}. {question}"))
            marks.append(_ask(question))
    except (EOFError, KeyboardInterrupt):
        print("\n")
    score = f"Score: {marks.count(True)} of {len(questions)} right, {marks.count(False)} wrong"
    unanswered = len(questions) - marks.count(True) - marks.count(False)
    emit(Paragraph(f"{score}, {unanswered} not answered." if unanswered else f"{score}."))


def _ask(question: Question) -> bool | None:
    """True for right, False for wrong, None for skipped."""
    right, slip = None, ""
    while right is None and (typed := input("> ").strip()):
        try:
            right, slip = question.mark(typed)
        except GpuMathError as unclear:
            emit(Paragraph(str(unclear)))
    verdict = {
        True: "Right:",
        False: f"Not quite. {slip} The answer:",
        None: "Skipped. The answer:",
    }
    emit(Paragraph(f"{verdict[right]} {question.key}. {question.working}"))
    return right
