"""Letting pip use this machine's package index from a test's scratch HOME."""

import os
from pathlib import Path

_FOR_PIP = ("PIP_", "SSL_CERT_", "REQUESTS_CA_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def pip_environment(outside):
    """The test's environment, with the outside's pip settings and download cache."""
    home = Path(outside.get("HOME", os.environ["HOME"]))
    return {
        **os.environ,
        **{name: value for name, value in outside.items() if name.upper().startswith(_FOR_PIP)},
        "XDG_CONFIG_HOME": outside.get("XDG_CONFIG_HOME", str(home / ".config")),
        "XDG_CACHE_HOME": outside.get("XDG_CACHE_HOME", str(home / ".cache")),
    }
