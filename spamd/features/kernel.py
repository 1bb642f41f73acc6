"""Compiles the loops that Python calls."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`njit`, cached on disk. An account that can write no cache compiles at each start."""

    def compiled(function: Function) -> Function:
        try:
            return cast(Function, njit(cache=True, nogil=True, **options)(function))
        except RuntimeError:
            return cast(Function, njit(nogil=True, **options)(function))

    return compiled
