"""Failures that are meant to be shown. Each message says what happened and what to do.

A message may reach a model, so it never quotes stored text other than a slug.
"""


class UserError(Exception):
    """Not found, refused or failed."""

    exit_code = 1


class BadInput(UserError):
    """Bad usage or unreadable input."""

    exit_code = 2


class NotFound(UserError):
    """The thing that was named does not exist, or is not visible from here."""


class Refused(UserError):
    """The request is understood, and this caller may not do it."""


class Broken(UserError):
    """Something of ours is damaged or out of reach; `doctor` looks for these."""
