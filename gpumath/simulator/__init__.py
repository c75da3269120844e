"""Runs a CUDA kernel with NumPy, many threads at once. Read walk.py first, then requests.py."""
