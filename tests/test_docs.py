"""The manual's links lead somewhere, and its commands and settings exist."""

import argparse
import re
import shlex
from pathlib import Path

import pytest
import yaml

from spamd.cli import main
from spamd.config.loading import load_settings

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return BLOCK.sub("", page.read_text())


def blocks(page, language):
    return [text for kind, text in BLOCK.findall(page.read_text()) if kind == language]


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page.resolve(), anchor


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert {*ROOT.resolve().glob("docs/*.md")} <= {target for target, _ in links(ROOT / "README.md")}


def test_the_commands_parse():
    script = "".join(text for page in PAGES for text in blocks(page, "sh")).replace("\\\n", " ")
    commands = re.findall(r"(?m)^ *(?:sudo )?spamd-(filter|train) ([^<>|\n]*)", script)
    assert len(commands) > 40
    for program, line in commands:
        words = shlex.split(line, comments=True)
        parser = argparse.ArgumentParser(prog=f"spamd-{program} {line}".replace("%", "%%"))
        main._load_command("train" if program == "train" else words.pop(0), parser)
        parser.parse_args(words)


def test_the_settings_load(tmp_path):
    examples = [text for page in PAGES for text in blocks(page, "yaml")]
    assert len(examples) > 10
    for text in examples:
        file = tmp_path / "settings.yaml"
        file.write_text(yaml.safe_dump(yaml.safe_load(text.replace("vmail", "root"))))  # a group that exists
        load_settings(str(file))
