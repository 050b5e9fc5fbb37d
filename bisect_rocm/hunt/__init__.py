"""Start, resume and finish one hunt."""
