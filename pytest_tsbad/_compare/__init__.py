"""Methods side by side, for `tsbad compare`."""
