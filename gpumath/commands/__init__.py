"""The `gpumath` command: main.py chooses, and each other file is named for its command."""
