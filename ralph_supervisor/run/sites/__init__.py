"""The trees that a night works in, each with its plan, its prompt and its checks."""
