from tests.views.nights import in_utc  # noqa: F401
