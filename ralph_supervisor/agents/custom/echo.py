"""Telling a program's own words from its repeating the prompt, status examples and all."""

import re
from itertools import pairwise

_SENTENCE_LENGTH = 20
_PART_OF_A_SIGNAL = r"\W*(\w+\W*:|\w*RALPH_STATUS|promise>)"


class Echo:
    """An echo starts at a heading or sentence of the prompt, and lasts while it follows the prompt.

    A real status block can match an example word for word, so single lines prove nothing.
    """

    def __init__(self, prompt: str) -> None:
        lines = [line for line in map(_bare, prompt.split("\n")) if line]
        self._openings = set(filter(_can_open, lines))
        self._steps = set(pairwise(lines))
        self._last = ""

    def includes(self, line: str) -> bool:
        """Give it every line of the output, in order."""
        if bare := _bare(line):
            echoed = bare in self._openings or (self._last, bare) in self._steps
            self._last = bare if echoed else ""
        return bool(self._last)


def _bare(line: str) -> str:
    return line.strip().lstrip("> ")


def _can_open(line: str) -> bool:
    is_distinctive = len(line) >= _SENTENCE_LENGTH or line.startswith("#")
    return is_distinctive and not re.match(_PART_OF_A_SIGNAL, line)
