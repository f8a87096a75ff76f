"""What people ask of a live run, by signal or over the socket."""
