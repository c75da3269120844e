"""What a lecture is made of: its vocabulary, its flags and its questions."""
