"""Reading a check's output: whether it ran, what failed, and the part worth showing."""
