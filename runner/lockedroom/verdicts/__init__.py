"""What a verdict must look like, and the host's check of it."""

from lockedroom.verdicts.citations import Citation
from lockedroom.verdicts.forms import Form, SchemaSource
from lockedroom.verdicts.referee import Referee, Ruling
from lockedroom.verdicts.task import Task, make_task

__all__ = ["Citation", "Form", "Referee", "Ruling", "SchemaSource", "Task", "make_task"]
