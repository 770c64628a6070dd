import sys
from typing import TYPE_CHECKING

import click

from lockedroom.cli import flags
from lockedroom.cli.conventions import Command, print_json
from lockedroom.common.errors import InputError
from lockedroom.common.settings import show_size
from lockedroom.common.text import counted, printable

if TYPE_CHECKING:
    from lockedroom.runtime.work.store import SavedWork


_SUMMARY = "List, show, apply and remove the work that runs have saved."


@click.group(help=_SUMMARY, short_help=_SUMMARY)
def work() -> None:
    pass


@work.command("list", cls=Command)
@flags.as_json
def list_(as_json: bool) -> None:
    """List saved work, newest first."""
    from lockedroom.runtime.work.contents import listed, patched
    from lockedroom.runtime.work.store import SavedWork, work_folder

    rows = []
    for path in work_folder().glob("*/work.json"):
        try:
            saved = SavedWork.open(path.parent.name)
            rows.append(
                {
                    "id": saved.id,
                    "folder": saved.record.folder,
                    "state": saved.state,
                    "started": saved.record.started,
                    "files": len(patched(saved)),
                    "size": saved.size,
                }
            )
        except (InputError, OSError) as error:
            click.echo(printable(str(error)), err=True)
    rows.sort(key=lambda row: str(row["started"]), reverse=True)
    if as_json:
        print_json(rows)
        return
    if not rows:
        click.echo("There is no saved work.")
    for row in rows:
        started = str(row["started"])[:16].replace("T", " ")
        files, size = counted(int(row["files"] or 0), "file"), show_size(int(row["size"] or 0))
        folder = listed([str(row["folder"] or "")])
        click.echo(f"{row['id']}  {started} UTC  {row['state']:11} {files:>10} {size:>9}  {folder}")


@work.command(cls=Command)
@click.argument("work_id", metavar="ID")
def diff(work_id: str) -> None:
    """Print the work as a patch for git apply."""
    from lockedroom.runtime.work.contents import patched
    from lockedroom.runtime.work.patch import make_patch
    from lockedroom.runtime.work.store import SavedWork

    saved = SavedWork.open(work_id)
    is_terminal = sys.stdout.isatty()
    for part in make_patch(saved, patched(saved)):
        if is_terminal:
            sys.stdout.write(printable(part.decode(errors="replace")))
        else:
            sys.stdout.buffer.write(part)
    _show_remarks(saved)


@work.command(cls=Command)
@click.argument("work_id", metavar="ID")
@click.option("--branch", metavar="NAME", help="Make this branch, and leave your files alone.")
def apply(work_id: str, branch: str | None) -> None:
    """Apply the work to its folder, or fetch it as a branch.

    If it conflicts with your own edits, nothing is changed.
    """
    from lockedroom.runtime.work.applying import apply_as_branch, apply_to_folder
    from lockedroom.runtime.work.contents import has_commits, listed
    from lockedroom.runtime.work.store import SavedWork

    saved = SavedWork.open(work_id)
    saved.lock()
    try:
        if branch is None:
            click.echo(f"Changed {counted(apply_to_folder(saved), 'file')}.")
            if has_commits(saved):
                click.echo("The agent also made commits. To get them, add --branch NAME.")
        else:
            others = apply_as_branch(saved, branch)
            click.echo(f"Made the branch {branch}.")
            for name, ref in others.items():
                click.echo(f"The agent's {listed([name.replace('/', ' ', 1)])} is {listed([ref])}.")
        _show_remarks(saved, of_commits=branch is None)
        saved.record.state = "applied"
    finally:
        # This also deletes the copies of the user's files that were made for merging.
        saved.write_record()
        saved.unlock()


@work.command(cls=Command)
@click.argument("work_ids", metavar="ID...", nargs=-1, required=True)
def remove(work_ids: tuple[str, ...]) -> None:
    """Delete saved work, whether or not it was applied."""
    from lockedroom.runtime.work.store import SavedWork

    for saved in [SavedWork.open(each) for each in dict.fromkeys(work_ids)]:
        saved.lock()
        saved.remove()
        saved.unlock()
        click.echo(f"Removed {saved.id}.")


def _show_remarks(saved: "SavedWork", *, of_commits: bool = True) -> None:
    from lockedroom.runtime.work.contents import remarks

    for remark in remarks(saved, of_commits=of_commits):
        click.echo(remark, err=True)
