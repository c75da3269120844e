"""Personal sheets, marking them, and judging a lab. It returns results, and prints nothing."""
