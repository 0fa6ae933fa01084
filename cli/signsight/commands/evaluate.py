"""`signsight eval`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from signsight.commands.check import DATA, names_option
from signsight.commands.options import GroupedCommand, Number, detector_options
from signsight_core.errors import needs_extra
from signsight_core.files import check_output, write_whole
from signsight_core.text import printable


@click.command("eval", cls=GroupedCommand)
@click.argument("data", type=DATA)
@names_option
@click.option(
    "--signs",
    default="",
    metavar="all|LABEL,...",
    help="[default: the model's default signs; for crops, all]",
)
@click.option("--min-score", type=Number(0, 1), help="[default: the model's]")
@click.option("--held-out", is_flag=True, help="Score only the part that training holds out.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not tables.")
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a page of curves, the confusion matrix and the worst mistakes.",
)
@detector_options
def evaluate(
    data: Path,
    names: Path | None,
    signs: str,
    min_score: float | None,
    held_out: bool,
    as_json: bool,
    html: Path | None,
    **settings: Any,
) -> None:
    """Score a model on labelled DATA."""
    with needs_extra("train"):
        from signsight.score_table import print_scores
        from signsight_training.datasets.discovery import check_datasets
        from signsight_training.datasets.names import Naming
        from signsight_training.evaluation.running import run_trial
        from signsight_training.evaluation.scoring import score
    from signsight_models.detector import Detector

    if html:
        check_output(html, new_folders=True)
    detector = Detector(**settings)
    check = check_datasets([data], Naming(detector.manifest.labels, names))
    click.echo("\n".join(check.lines(by_class=False)), err=True)
    _name_unscored("the model lacks them", check.new_labels)
    corpus = check.corpus.split(held_out=True) if held_out else check.corpus
    if held_out and not (corpus.scenes or corpus.crops):
        raise click.ClickException(f"{data} has too few drives or tracks to hold one out")
    trial = run_trial(detector, corpus, signs, min_score)
    if not signs:
        known = set(detector.manifest.labels).difference(trial.labels)
        left_out = [label for label in corpus.labels() if label in known]
        _name_unscored("they are not default signs (--signs all scores them)", left_out)
    scores = score(trial)
    if as_json:
        click.echo(json.dumps(asdict(scores), indent=2))
    else:
        print_scores(scores)
    if html:
        from signsight_training.evaluation.page import evaluation_page

        html.parent.mkdir(parents=True, exist_ok=True)
        write_whole(html, evaluation_page(trial, scores, detector.manifest.name, data))
    if check.findings.faults:
        raise SystemExit(1)


def _name_unscored(reason: str, labels: Sequence[str]) -> None:
    if labels:
        click.echo(printable(f"Not scored, as {reason}: {', '.join(labels)}"), err=True)
