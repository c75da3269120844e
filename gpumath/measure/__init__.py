"""Timing the machine at hand, for --measure."""
