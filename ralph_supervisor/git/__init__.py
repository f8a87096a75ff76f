"""The agent's checkout, commits, and delivery to the user's repository."""
