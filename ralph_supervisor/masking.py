"""Keeping credentials and notification URLs out of all that Ralph stores or prints."""

import json
import re
from collections.abc import Iterable, Mapping

MASK = "[masked]"
_SECRET_NAME = (
    r"(^|_)(API_?KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL|ACCESS_KEY|PRIVATE_KEY|HEADERS)($|_KEY$)"
)
# A stored login is in no variable, but an agent can print it.
_KEY_SHAPE = r"sk-(?:ant|proj)-[\w-]{16,}"
# Masking a shorter value, such as a test database's password "postgres", would garble logs.
_SHORTEST = 10


def is_secret(variable: str) -> bool:
    return re.search(_SECRET_NAME, variable.upper()) is not None


class Mask:
    """Replaces known secrets in text, also where they stand inside a JSON string."""

    def __init__(self, environment: Mapping[str, str], others: Iterable[str] = ()) -> None:
        values = {*others}
        for name, value in environment.items():
            for_model = name.startswith(("ANTHROPIC_", "CLAUDE_", "OPENAI_", "CODEX_", "AMP_"))
            if is_secret(name) and len(value) >= (6 if for_model else _SHORTEST):
                values.add(value.strip())
            values.update(re.findall(r"://[^\s/:@]*:([^\s/@]{10,})@", value))
        forms = {form for value in values if value for form in (value, json.dumps(value)[1:-1])}
        self._secrets = sorted(forms, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return re.sub(_KEY_SHAPE, MASK, text)
