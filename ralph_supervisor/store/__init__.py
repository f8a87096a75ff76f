"""What Ralph knows, kept where the agent's clean-ups cannot reach it."""
