"""What a project is built with, and what its commands really run."""
