"""Any program that takes a prompt on stdin."""
