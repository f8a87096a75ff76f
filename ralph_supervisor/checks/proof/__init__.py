"""The trees on which tests are run to show that a task is done."""
