"""The one exception for faults in what a user gave us."""


class TsbadError(ValueError):
    """Bad input. The message names the cause, so it is shown without a traceback."""
