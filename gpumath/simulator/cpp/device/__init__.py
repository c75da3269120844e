"""Running PTX on the core. Read machine.py first."""
