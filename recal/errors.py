"""The one exception that bad input raises, and the one place where the system's errors join it."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that recal cannot use. The message names the cause.

    >>> import recal
    >>> recal.brier([0, 1], [0.5])
    Traceback (most recent call last):
    recal.errors.InputError: lengths differ: 2 outcomes and 1 predictions
    """


class NeedsOption(InputError):
    """A doubt that an option settles. It ends the message, as a flag or as a Python keyword."""

    def __init__(self, problem: str, option: str) -> None:
        super().__init__(problem, option)
        self.problem, self.option = problem, option

    def __str__(self) -> str:
        return f"{self.problem} with --{self.option}"

    def for_python(self) -> InputError:
        return InputError(f"{self.problem} with {self.option}=")


@contextmanager
def trying_to(action: str) -> Iterator[None]:
    """Report a refusal by the operating system as "cannot {action}: {its reason}"."""
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has seen enough, which is no fault
    except OSError as error:
        raise InputError(f"cannot {action}: {error.strerror or error}") from None
