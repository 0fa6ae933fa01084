"""`signsight eval`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from signsight.commands.options import FOLDER, detector_options
from signsight_models.errors import needs_extra


@click.command("eval")
@click.argument("data", type=FOLDER)
@detector_options
@click.option("--held-out", is_flag=True, help="Score only the part that training holds out.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")
def evaluate(data: Path, held_out: bool, as_json: bool, **detector: Any) -> None:
    """Score a model on labelled DATA."""
    with needs_extra("train"):
        from signsight_training import evaluation
        from signsight_training.datasets.discovery import read_datasets
    from signsight.score_table import print_scores
    from signsight_models.detector import Detector

    corpus = read_datasets([data])
    scored = corpus.split(held_out=True) if held_out else corpus
    scores = evaluation.evaluate(Detector(**detector), scored)
    if as_json:
        click.echo(json.dumps(asdict(scores), indent=2))
    else:
        print_scores(scores)
