"""Refusals that callers tell apart."""

from offbeat.errors import InputError


class NotFoundError(InputError):
    """No such stream or model."""


class ConflictError(InputError):
    """The request disagrees with what a stream already holds."""
