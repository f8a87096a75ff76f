"""One task's life: assigned, attempted, judged, and accepted or parked."""
