"""Keeping credentials and notification URLs out of all that Ralph stores or prints."""

import json
import re
from collections.abc import Iterable, Mapping

MASK = "[masked]"
MODEL_PREFIXES = ("ANTHROPIC_", "CLAUDE_", "OPENAI_", "CODEX_", "AMP_")  # of variables' names
_SECRET_NAME = (
    r"(^|_)(API_?KEY|TOKEN|SECRET|CREDENTIAL|ACCESS_KEY|PRIVATE_KEY|HEADERS)(_KEY|_BEDROCK)?$"
    r"|PASS(WORD|PHRASE)$"
)
# A stored login is in no variable, but an agent can print it.
_KEY_SHAPE = r"sk-(?:ant|proj)-[\w-]{16,}"


def is_secret(variable: str) -> bool:
    return re.search(_SECRET_NAME, variable.upper()) is not None


class Mask:
    """Replaces known secrets in text, also where they stand inside a JSON string."""

    def __init__(self, environment: Mapping[str, str], others: Iterable[str] = ()) -> None:
        self._secrets: list[str] = []
        self.learn(environment, others)

    def learn(self, environment: Mapping[str, str], others: Iterable[str] = ()) -> None:
        values = {*others}
        for name, value in environment.items():
            if is_secret(name) and _is_distinctive(value.strip()):
                values.add(value.strip())
            values.update(filter(_is_distinctive, re.findall(r"://[^\s/:@]*:([^\s/@]+)@", value)))
        forms = {form for value in values if value for form in (value, json.dumps(value)[1:-1])}
        self._secrets = sorted({*self._secrets, *forms}, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return re.sub(_KEY_SHAPE, MASK, text)


def _is_distinctive(value: str) -> bool:
    """Masking a placeholder such as "ollama" or "postgres" would garble plans, paths and logs."""
    return len(value) >= (12 if value.isalpha() or value.isdecimal() else 8)
