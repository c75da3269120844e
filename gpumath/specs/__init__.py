"""Finding, reading and doubting the spec table, and writing an entry for it."""
