"""Starting programs, and ending all that they leave behind, even after kill -9."""
