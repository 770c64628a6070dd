from dataclasses import asdict
from typing import Any

import click

from lockedroom.cli import flags
from lockedroom.cli.conventions import NOT_ACCEPTED, print_json, subcommand
from lockedroom.common.settings import SandboxSettings
from lockedroom.common.text import counted, printable


@subcommand()
@flags.case_argument()
@flags.as_json
@flags.files
def check(case: str, as_json: bool, **options: Any) -> int:
    """Look for mistakes in CASE's files and its case.toml.

    Exits with 1 if there is an error.
    """
    from lockedroom.cases import open_case
    from lockedroom.documents.collecting import open_sources
    from lockedroom.objects.checking import check_case
    from lockedroom.objects.sources import documents_for_objects
    from lockedroom.verdicts.tasks import make_task

    settings = SandboxSettings.of(flags.given(options))
    with open_case(case, settings) as opened, open_sources(opened, settings) as sources:
        if opened.manifest:
            make_task(opened, None, None)
        store, problems = check_case(opened, documents_for_objects(sources))
    sizes = {name: len(collection.keys) for name, collection in store.collections.items()}
    errors = sum(problem.level == "error" for problem in problems)
    if as_json:
        print_json({"collections": sizes, "problems": [asdict(problem) for problem in problems]})
    else:
        for problem in problems:
            click.echo(printable(f"{problem.level}: {problem.file}: {problem.message}"))
        loaded = f"{counted(sum(sizes.values()), 'object')} in {counted(len(sizes), 'collection')}"
        click.echo(f"{loaded}, {counted(errors, 'error')}.")
    return NOT_ACCEPTED if errors else 0
