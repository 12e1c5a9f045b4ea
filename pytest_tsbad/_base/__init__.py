"""What every other part builds on. A plain pytest run imports it, so NumPy comes late."""
