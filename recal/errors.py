"""The one exception that bad input raises."""


class InputError(ValueError):
    """Input that recal cannot use. The message names the cause."""
