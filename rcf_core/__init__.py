"""A Random Cut Forest."""
