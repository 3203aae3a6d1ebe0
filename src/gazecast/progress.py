"""How long calls report their progress."""

from collections.abc import Callable

Progress = Callable[[int, int | None], None]
"""Called with how much is done, and the total if it is known."""
