"""The Textual dashboard. It knows only the socket protocol and the views."""
