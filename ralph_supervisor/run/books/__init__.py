"""What a run writes down: its state in the store, and its logs."""
