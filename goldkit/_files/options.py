"""Checking the numbers that a caller gives as options."""

from functools import cache
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from goldkit._findings import GoldkitError, quoted


def check_number(name: str, value: object, must: str, remedy: str, **limits: float) -> None:
    """Refuse anything but a finite number within `limits`, which are pydantic's. `must` puts those in words."""
    try:
        _adapter(**limits).validate_python(value)
    except ValidationError as error:
        if error.errors()[0]["type"] in ("float_type", "finite_number"):
            raise GoldkitError(f"{name} is {quoted(value)}, which is not a number.", remedy) from None
        raise GoldkitError(f"{name} is {value:,.10g}, but must {must}.", remedy) from None


def check_fraction(name: str, value: object) -> None:
    """Refuse an option such as `confidence` or `power` that is not strictly between 0 and 1."""
    check_number(name, value, "lie strictly between 0 and 1", "Give it as a fraction: 0.95 for 95%.", gt=0, lt=1)


def check_seed(seed: object) -> None:
    check_number("seed", seed, "be 0 or more", "Give a whole number such as 0.", ge=0, multiple_of=1)


@cache
def _adapter(**limits: Any) -> TypeAdapter[float]:
    return TypeAdapter(Annotated[float, Field(strict=True, allow_inf_nan=False, **limits)])
