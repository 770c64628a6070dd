"""A case's files as an immutable graph of records. docs/objects.md describes it."""

from lockedroom.objects.building import load_space
from lockedroom.objects.operators import Operators
from lockedroom.objects.space import ObjectError, Space

__all__ = ["ObjectError", "Operators", "Space", "load_space"]
