"""Split a release's files into components, and compare two releases by them."""
