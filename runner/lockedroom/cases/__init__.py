"""Turning what the user names into a folder that is safe to show to an agent."""

from lockedroom.cases.case import Case
from lockedroom.cases.manifest import Manifest
from lockedroom.cases.opening import CaseSource, open_case

__all__ = ["Case", "CaseSource", "Manifest", "open_case"]
