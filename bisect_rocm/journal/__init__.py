"""What a hunt stores: its records, and the file that they are appended to."""
