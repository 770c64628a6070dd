"""Reading the settings of a run, an evaluation or a review that an earlier release stored."""

from lockedroom.common.jsonish import Json
from lockedroom.common.logs import log
from lockedroom.common.settings import CHECKS_VERSION, RunSettings

#: What applied before these were settings.
_FIRST_CHECKS = {"checks_version": 1, "judge": False, "strict": False}


def upgraded(stored: Json) -> Json:
    return _FIRST_CHECKS | stored


def with_checks_of(stored: Json, settings: RunSettings) -> RunSettings:
    """Return the settings with which to add to a stored folder, so that its results stay alike."""
    then = upgraded(stored)
    if then["checks_version"] == CHECKS_VERSION:
        return settings
    kept = _FIRST_CHECKS.keys() - settings.model_fields_set
    log.warning(
        "This folder was begun before answers were judged, and keeps the checks that it began "
        "with. For today's checks, choose another --out."
    )
    return settings.model_copy(update={name: then[name] for name in kept})
