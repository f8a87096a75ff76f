"""The socket through which people watch and steer a live run."""
