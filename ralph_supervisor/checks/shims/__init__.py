"""Programs that stand in front of a runner on a check's PATH. They import little, to start fast."""
