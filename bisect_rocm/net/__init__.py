"""HTTP requests and downloads, and the waiting out of passing faults."""
