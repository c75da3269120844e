"""Launching a kernel on the simulator, and telling the user what it saw."""
