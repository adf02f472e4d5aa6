import click

from lsproxy import settings
from lsproxy.cassettes.differences.wording import one_line
from lsproxy.cassettes.pruning import plan
from lsproxy.cassettes.store import Store
from lsproxy.cli import browsing
from lsproxy.plurals import counted

_MOST_FOLDERS = 5


@click.command()
@click.option("--dry-run", "-n", is_flag=True, help="Say what would go, and change nothing.")
@click.option("--force", is_flag=True, help="Also remove what was kept only out of doubt.")
def command(dry_run: bool, force: bool) -> None:
    """Remove cassettes that no test uses, going by the latest test runs.

    It takes what a passing test did not play, and the folders of tests that are gone. It leaves
    whatever belongs to a test that failed or did not run, or that another test borrows.

    \b
    Example:
      pytest && lsproxy prune
    """
    store = Store(settings.load())
    planned = plan.plan(store, force=force)
    if not dry_run:
        plan.carry_out(store, planned)
    removed, trimmed = ("Would remove", "Would trim") if dry_run else ("Removed", "Trimmed")
    lines = []
    for cut in planned.cuts:
        path = store.shown(cut.folder, cut.key)
        if cut.left:
            lines.append(f"{trimmed} {path} to {cut.left} of its {cut.answers} answers")
        else:
            lines.append(f"{removed} {path}: {'its test is gone' if cut.gone else 'not played'}")
    for reason, places in planned.kept.items():
        folders = list(dict.fromkeys(folder for folder, _ in places))
        lines.append(f"Kept {counted(len(places), 'cassette')}: {reason.removesuffix('.')}.")
        lines += [f"  {store.shown(folder)}" for folder in folders[:_MOST_FOLDERS]]
        if len(folders) > _MOST_FOLDERS:
            lines.append(f"  and {counted(len(folders) - _MOST_FOLDERS, 'more folder')}")
    whole = sum(not cut.left for cut in planned.cuts)
    answers = sum(cut.answers - cut.left for cut in planned.cuts if cut.left)
    if planned.cuts:
        trailing = f" and {counted(answers, 'trailing answer')}" if answers else ""
        lines.append(f"{removed} {counted(whole, 'cassette')}{trailing}.")
    else:
        lines.append(f"Nothing to prune. {planned.lacking}".strip())
    browsing.write(one_line(line, 2000) for line in lines)
