"""The host's half of a program: it runs natively as a child, and we answer its calls of CUDA."""
