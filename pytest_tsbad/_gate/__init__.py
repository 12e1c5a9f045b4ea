"""What a run found, and the verdict on it. pytest and `tsbad merge` both judge with this."""
