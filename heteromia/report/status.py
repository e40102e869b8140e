"""A run's state in a few words, for the top of its page."""

from enum import StrEnum


class Status(StrEnum):
    INCOMPLETE = "incomplete"
    OVER_LIMIT = "over its limit"
    WITHIN_LIMIT = "within its limit"
    LIMIT_UNCHECKED = "limit not checked"
    WEAK = "may understate leakage"
    CHANGED = "changed since the last run"
    UNCHANGED = "no change since the last run"
    NOT_COMPARED = "no earlier run to compare with"
