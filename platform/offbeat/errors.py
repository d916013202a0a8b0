"""The error that users can act on."""


class InputError(ValueError):
    """Data, settings or a model that cannot be used. The message names the cause and the remedy."""
