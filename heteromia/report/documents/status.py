"""A run's state in a few words, for its title. Lists of runs cut a long one short."""

from enum import StrEnum


class Status(StrEnum):
    INCOMPLETE = "incomplete"
    OVER_LIMIT = "over its limit"
    WITHIN_LIMIT = "within its limit"
    LIMIT_UNCHECKED = "limit not checked"
    PASS = "pass"
    PROVED = "proved"
    FAIL = "fail"
    UNDECIDED = "undecided"
    WEAK = "may understate leakage"
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    NOT_COMPARED = "first run"
