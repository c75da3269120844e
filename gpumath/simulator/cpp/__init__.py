"""The front end for CUDA C++. Clang turns it into PTX, which machine.py runs on the core.

compiler/ builds a program, device/ runs a kernel, and host/ serves the program's calls of CUDA.
"""
