"""Ralph: a supervisor for unattended coding agents."""

__version__ = "1.0.0"
