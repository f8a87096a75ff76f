"""One module per agent CLI: a command line in, typed events out."""
