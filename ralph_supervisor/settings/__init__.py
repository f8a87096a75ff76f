"""One table of settings behind the flags, the environment, .ralphrc and the reference page."""
