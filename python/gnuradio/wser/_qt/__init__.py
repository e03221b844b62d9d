"""The displays' Qt widgets. PyQt5 is imported only when a display is created."""
