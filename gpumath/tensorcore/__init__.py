"""What a tensor core computes, bit for bit. Nothing here prints or names a card."""
