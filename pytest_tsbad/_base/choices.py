"""The settings that take one of a few words. `typing.get_args` lists the words."""

from typing import Literal

Average = Literal["weighted", "mean"]
# What a detector learns from: the train rows, all rows, or each row once it has scored it.
FitOn = Literal["train", "all", "stream"]
Split = Literal["all", "eval", "tuning"]
WindowRule = Literal["current", "1.5"]
