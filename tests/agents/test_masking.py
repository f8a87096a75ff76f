import pytest

from ralph_supervisor.masking import MASK, Mask

VALUE = "made-up-0123456789"


@pytest.mark.parametrize(
    "name",
    [
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
        *("AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY", "ANTHROPIC_CUSTOM_HEADERS"),
        *("CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", "PGPASSWORD", "DB_PASSWORD", "STRIPE_SECRET_KEY"),
    ],
)
def test_a_credential_is_masked(name):
    assert Mask({name: VALUE})(f"is {VALUE}.") == f"is {MASK}."


@pytest.mark.parametrize("name", ["ANTHROPIC_MODEL", "CLAUDE_CODE_USE_BEDROCK", "PASSWORD_FILE"])
def test_another_setting_is_not(name):
    assert Mask({name: VALUE})(VALUE) == VALUE
