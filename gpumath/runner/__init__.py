"""What console.run is made of: the flags, the card list and the quiz."""
