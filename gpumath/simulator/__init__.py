"""Runs a CUDA kernel with NumPy, in bulk: a core, and a front end for each language."""
