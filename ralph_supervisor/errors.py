"""The one exception that people see."""


class RalphError(Exception):
    """Something a person can fix, told in one line: where, what, and what to do next."""

    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code
