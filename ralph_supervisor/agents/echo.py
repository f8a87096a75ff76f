"""Telling a program's own words from its repeating the prompt, status examples and all."""

import re
from itertools import pairwise

_SENTENCE_LENGTH = 20
_PART_OF_A_SIGNAL = r"\W*(\w+\W*:|\w*RALPH_STATUS|promise>)"


class Echo:
    """An echo starts at a line of the prompt's prose, and lasts while it follows the prompt.

    A real status block can match an example word for word, so single lines prove nothing.
    """

    def __init__(self, *texts: str) -> None:
        parts = [[line for line in map(_bare, text.split("\n")) if line] for text in texts]
        lines = [line for part in parts for line in part]
        self._openings = {part[0] for part in parts if part} | set(filter(_is_prose, lines))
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


def _is_prose(line: str) -> bool:
    return len(line) >= _SENTENCE_LENGTH and not re.match(_PART_OF_A_SIGNAL, line)
