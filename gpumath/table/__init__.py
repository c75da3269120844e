"""Help with the spec table: finding a card, checking an entry, and writing a new one."""
