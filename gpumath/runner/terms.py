"""The glossary's entries for the terms that a handout uses."""

import re
from collections.abc import Sequence

from gpumath.output.blocks import Block, Bullets, Heading, Paragraph, Table
from gpumath.specs.places import course_folder

ENTRY = re.compile(r"^\| (.+?) \| .+? \| (.+?) \| (\d+) \|$", re.MULTILINE)


def terms_in(blocks: Sequence[Block], lecture: int) -> list[Block]:
    """A later lecture's terms are left out: until then, "value" is only an ordinary word."""
    prose = [block.text for block in blocks if isinstance(block, Paragraph | Heading)]
    prose += [item for block in blocks if isinstance(block, Bullets) for item in block.items]
    text, glossary = " ".join(prose), (course_folder() / "docs/glossary.md").read_text("utf-8")

    def is_used(term: str) -> bool:
        names = "|".join(map(re.escape, re.split(r", | \(", term.removesuffix(")"))))
        return re.search(rf"\b({names})(e?s)?\b", text, re.IGNORECASE) is not None

    used = [
        [term, meaning]
        for term, meaning, first in ENTRY.findall(glossary)
        if int(first) <= lecture and is_used(term)
    ]
    return [Heading("Terms used here"), Table(["Term", "Meaning"], used)] if used else []
