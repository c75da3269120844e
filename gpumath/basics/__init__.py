"""What every part uses: users' mistakes, and reading names and numbers as they type them."""
