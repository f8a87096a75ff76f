"""--sandbox: one policy for the agent's commands and for the checks."""
