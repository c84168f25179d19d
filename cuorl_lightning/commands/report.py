"""`report`: tables and plots from finished runs."""

import io
from pathlib import Path

from matplotlib import rc_context

from cuorl_lightning.report import formats, plots, records
from cuorl_lightning.report.output import LATEX, MARKDOWN, write_folder
from cuorl_lightning.report.pooling import Study, pool
from cuorl_lightning.report.runs import find_runs, write_archive
from cuorl_lightning.report.tables import tables
from cuorl_lightning.system.messages import say

SHEETS = {
    "scores.csv": records.score_records,
    "aggregate.csv": records.aggregate_records,
    "seeds.csv": records.seed_records,
}
PLOTS = {
    "curves.png": plots.learning_curves,
    "profiles.png": plots.performance_profiles,
    "shares.png": plots.source_shares,
}


def report(*folders: Path, output: Path = Path("report"), archive: Path | None = None) -> None:
    """Write tables as Markdown, LaTeX and CSV, with learning curves, performance profiles and source shares.

    Args:
        folders: Folders to search for finished runs, or archives.
        output: The folder for the tables and plots.
        archive: Also save the runs' results in this one small JSON file, which `report` reads like a folder.
    """
    runs, omissions = find_runs([folder.expanduser() for folder in folders])
    output = output.expanduser()
    if archive:
        write_archive(runs, archive.expanduser())
    study = pool(runs)
    content = tables(study)
    markdown = formats.as_markdown(content, study.notes + omissions)
    sheets = {name: formats.as_csv(rows) for name, make in SHEETS.items() if (rows := make(study))}
    pictures = _draw(study)
    texts = {MARKDOWN: markdown + formats.as_links(pictures), LATEX: formats.as_latex(content), **sheets}
    files = {name: text.encode() for name, text in texts.items()} | pictures
    say(markdown)
    write_folder(output, files, [*SHEETS, *PLOTS])
    say(f"Report in {output}: {', '.join(files)}" + (f"\nArchive: {archive}" if archive else ""))


@rc_context(plots.STYLE)
def _draw(study: Study) -> dict[str, bytes]:
    drawn = {}
    for name, plot in PLOTS.items():
        if figure := plot(study):
            figure.savefig(picture := io.BytesIO(), format="png")
            drawn[name] = picture.getvalue()
    return drawn
