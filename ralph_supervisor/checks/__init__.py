"""The project's own checks: finding them, running them and reading their failures."""
