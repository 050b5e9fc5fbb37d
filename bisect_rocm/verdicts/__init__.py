"""Judge whether a run shows the failure that is hunted."""
