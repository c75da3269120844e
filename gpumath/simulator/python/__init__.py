"""The front end for Numba's dialect of Python. Read walk.py first."""
