"""``deap-transfer study``: run a study and report on it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deap_transfer.cli.commands import Commands, check_output
from deap_transfer.cli.common import note, print_json, print_table, progress, say
from deap_transfer.cli.options import JsonOption, OverwriteOption
from deap_transfer.errors import InputError

if TYPE_CHECKING:
    from deap_transfer.study import Results
    from deap_transfer.study.runner import Progress

MAX_LISTED_FAILURES = 10

app = Commands(help="Compare transfer methods over many runs.", no_args_is_help=True)


@app.command()
def run(
    file: Annotated[Path, typer.Argument(help="The study, as TOML.")],
    out: Annotated[
        Path | None,
        typer.Option(help="Where the results are kept.", show_default="FILE-results, beside FILE"),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="Runs at once on this machine.", show_default="all cores")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Do the runs that are still missing, then write the report."""
    from deap_transfer.study import run_study, write_report

    folder = out or file.with_name(f"{file.stem}-results")
    try:
        with _stage_bars() as show:
            results = run_study(
                file, folder, workers=workers, scheduler=scheduler, on_progress=show
            )
    except KeyboardInterrupt:
        note("Interrupted. The finished runs are stored, and the same command goes on.")
        raise
    _print(results, None, write_report(results, folder), as_json)
    for failure in results.failures[:MAX_LISTED_FAILURES]:
        method = failure.method or "source"
        note(f"Failed: {failure.scenario}, {method}, run {failure.run}: {failure.message}")
    if results.failures:
        raise InputError(
            f"{len(results.failures)} of the runs failed; see {folder / 'failures'}. "
            "The others are stored, and the same command tries the rest again"
        )


@app.command()
def report(
    path: Annotated[
        Path, typer.Argument(metavar="DIR", help="A study's folder, or its results.json.gz.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="Write the page and the CSV files here.", show_default="DIR")
    ] = None,
    focus: Annotated[
        str | None,
        typer.Option(help="The method whose wins and losses are shown.", show_default="the last"),
    ] = None,
    test: Annotated[str, typer.Option(help="signed-rank (paired) or rank-sum.")] = "signed-rank",
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Print a study's tables and write its report, whether or not it has finished."""
    from deap_transfer.study import Results, write_report
    from deap_transfer.study.report import FILES

    if out and out.resolve() != path.resolve():
        for name in FILES:
            check_output(out / name, overwrite)
    results = Results.load(path, test=test)
    folder = out or (path if path.is_dir() else None)
    _print(results, focus, write_report(results, folder, focus=focus) if folder else None, as_json)


@contextmanager
def _stage_bars() -> Iterator[Callable[[Progress], None]]:
    with ExitStack() as bar:
        advance: Callable[..., None]

        def show(step: Progress) -> None:
            nonlocal advance
            if not step.done:
                bar.close()
                advance = bar.enter_context(progress(step.stage, step.total))
            advance(done=step.done)

        yield show


def _print(results: Results, focus: str | None, page: Path | None, as_json: bool) -> None:
    from deap_transfer.study import views
    from deap_transfer.study.comparisons import MEASURES

    focus = views.choose_focus(results, focus)
    if as_json:
        tables = ("summary", "comparisons", "win_draw_loss", "effort")
        print_json(
            {
                "name": results.name,
                "test": results.test,
                "runs": len(results.runs),
                "missing": results.missing,
                "failures": [failure._asdict() for failure in results.failures],
                "report": page,
                **{name: getattr(results, name).to_dict("records") for name in tables},
            }
        )
        return
    sections = {
        title: [views.means(results, measure), views.wins(results, measure, focus)]
        for measure, title in MEASURES.items()
    }
    sections["Training effort saved"] = [views.effort_saved(results)]
    say(f"{results.name}: {len(results.runs):,} runs. Wilcoxon {results.test} test, 5% level.")
    for title, section in sections.items():
        for view in section:
            if view.rows:
                say(f"\n{title}. {view.caption}")
                print_table(view.header, view.rows)
    say()
    say("A12 is the chance that a run of the method costs less than a run of the other.")
    if len(results.effort):
        say(
            "Generations saved is the paper's measure. With few runs it flatters every method, "
            "so read it against the control."
        )
    for caveat in views.caveats(results):
        say(caveat)
    say(f"Report: {page}" if page else "Add --out FOLDER for the page and the CSV files.")
