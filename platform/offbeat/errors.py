"""The errors that users can act on."""


class InputError(ValueError):
    """Data, settings or a model that cannot be used. The message names the cause and the remedy."""


class NoValuesError(InputError):
    """An input that can be read, but has no rows or only missing values."""


class ServiceError(Exception):
    """A server or a store has failed, and the input is not at fault. The message is safe to show."""
