"""The two ways in which a check can end without a result."""


class NothingToCheck(Exception):
    """The answer lacks the part to be checked. This fails the check, even a negated one."""


class CannotGrade(Exception):
    """A check or metric could not be computed, so the trial gets no grade."""
