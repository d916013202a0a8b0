"""Refusals with their own HTTP statuses. Any other `InputError` is a 422."""

from offbeat.data.options import TooLargeError
from offbeat.durable.errors import ConflictError, NotFoundError
from offbeat.streams.stores.base import UnavailableError

STATUSES = {NotFoundError: 404, ConflictError: 409, TooLargeError: 413, UnavailableError: 503}


def status_of(error: Exception) -> int:
    return STATUSES.get(type(error), 422)
