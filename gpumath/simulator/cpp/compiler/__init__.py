"""Building a program with the clang in the `ziglang` wheel, against our own stand-in headers."""
