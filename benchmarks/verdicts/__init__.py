"""How often a whole hunt gives the right answer. docs/performance.md has the method and the rules."""
