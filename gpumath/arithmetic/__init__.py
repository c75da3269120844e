"""The sums behind the lectures. Nothing here prints or names a card."""
