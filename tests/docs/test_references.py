"""Every file, heading, command, option, metric and alert that a page names exists."""

import re
from itertools import pairwise
from urllib.parse import urlsplit

import click
import grimp
import pytest
import yaml

from signsight.main import main
from tests.docs.pages import PAGES, blocks, code_spans, commands, tokens
from tests.helpers import ROOT

OPTION = r"(?<![\w-])--[a-z][a-z-]*[a-z](?![\w*-])"
SCRIPTS = ("benchmarks/*.py", "benchmarks/signsight_bench/gpu_check/main.py", "examples/node/*.js")


def text_of(*patterns):
    return "".join(path.read_text("utf-8") for each in patterns for path in ROOT.glob(each))


def links(page):
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in tokens(page))
    for url in map(urlsplit, filter(None, targets)):
        if not url.scheme:
            target = (ROOT / page).parent / url.path if url.path else ROOT / page
            yield target.resolve(), url.fragment


def anchors(page):
    """As GitHub makes them."""
    headings = (text.content for tag, text in pairwise(tokens(page)) if tag.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def options_of(command):
    params = command.get_params(click.Context(command))
    return {name for param in params for name in (*param.opts, *param.secondary_opts)}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target.name


def test_the_readme_links_every_page():
    linked = {target for target, _ in links("README.md")}
    assert [page for page in PAGES[1:] if (ROOT / page).resolve() not in linked] == []


@pytest.mark.parametrize("page", PAGES)
def test_commands_take_the_options_shown(page):
    for name, *arguments in commands(page):
        command = main.commands[name]
        command.make_parser(click.Context(command)).parse_args(arguments)
    for span in code_spans(page):
        if found := re.match(r"signsight ([a-z]+)", span):
            assert found[1] in main.commands
        name = span.removeprefix("signsight ").split(" ")[0]
        if name in main.commands:
            assert set(re.findall(OPTION, span)) <= options_of(main.commands[name]), span


def test_options_and_variables_in_the_text_exist():
    known = set(re.findall(OPTION, text_of(*SCRIPTS)))
    known.update(*map(options_of, main.commands.values()))
    variables = {f"SIGNSIGHT_{option[2:].upper().replace('-', '_')}" for option in known}
    variables &= {param.envvar for command in main.commands.values() for param in command.params}
    variables |= {"SIGNSIGHT_TOKEN", "SIGNSIGHT_SEND_SECRET", "SIGNSIGHT_TEST_DATA"}
    for page in PAGES:
        spans = code_spans(page)
        ours = " ".join(span for span in spans if span.startswith("--"))
        assert set(re.findall(OPTION, ours)) <= known, page
        code = " ".join([*spans, *blocks(page, "sh")])
        assert set(re.findall(r"SIGNSIGHT_[A-Z_]+", code)) <= variables, page


def test_operating_lists_exactly_the_metrics_and_alerts():
    spans = code_spans("docs/operating.md")
    groups = yaml.safe_load(text_of("deploy/monitoring/alerts.yml"))["groups"]
    alerts = {rule["alert"] for group in groups for rule in group["rules"]}
    assert {span for span in spans if span.startswith("SignSight")} == alerts
    queried = re.findall(r"signsight_(\w+?)(?:_bucket|_sum|_count)?\b", text_of("deploy/*/*.*"))
    assert set(queried) <= set(spans)


def test_the_layout_table_says_what_each_package_may_import():
    rows = re.findall(
        r"^\| `(\w+)/` \| `(\w+)` \|.*\|(.*)\|$", text_of("docs/development.md"), re.M
    )
    assert {folder for folder, _, _ in rows} == {p.parts[-3] for p in ROOT.glob("*/*/py.typed")}
    graph = grimp.build_graph(*(package for _, package, _ in rows), cache_dir=None)
    for number, (folder, package, allowed) in enumerate(rows):
        imported = {
            other
            for other, name, _ in rows
            if other != folder
            and graph.direct_import_exists(importer=package, imported=name, as_packages=True)
        }
        above = {other for other, _, _ in rows[:number]}
        assert imported <= (above if "above" in allowed else set(re.findall(r"\w+", allowed)))
