"""`gpumath profile`: running a script that was written for Numba."""
