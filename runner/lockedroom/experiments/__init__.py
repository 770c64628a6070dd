"""Running a trace or a case again, in other ways or many times."""
