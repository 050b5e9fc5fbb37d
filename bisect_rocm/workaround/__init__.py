"""Write the bad release with the good version of its culprits, so that a program works again."""
