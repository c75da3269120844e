"""Lanes, memory, races and every count. It knows no language. Read program.py first."""
