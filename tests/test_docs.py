"""The manual's examples work, and its reference is whole. `make docs` checks its links."""

import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import griffe
import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from beamvis import cli, sample
from beamvis_convert import cli as convert_cli
from beamvis_edge import cli as edge_cli
from beamvis_edge.agent.settings import AgentSettings
from beamvis_edge.config import check, tomllib
from beamvis_edge.daemon.settings import DaemonSettings
from outside import ROOT, need

PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
PROGRAMS = {"beamvis": cli.main, "beamvis-convert": convert_cli.main, "beamvis-edge": edge_cli.main}
QUICK = re.compile(
    r"beamvis (?!.*(--delegate|--also))"
    r"|beamvis-convert (split|import codebook)"
    r"|beamvis-edge (init|serve .* --check)"
)
"""The commands that are run. The others train, or need hardware, a daemon or outside data, and are parsed."""
HIDDEN = re.compile(r"_|model_config$")
"""The members that mkdocs.yml leaves out of the reference."""


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", PAGES[page], re.S | re.M)


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]


def commands(page):
    """The words of each command in the page's shell blocks."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").replace("&&", "\n").splitlines()
    return [words for line in lines if (words := shlex.split(line.removesuffix("&"), comments=True))]


def parse(command, name, arguments):
    """Check the options and their values as the command would, without running it."""
    if isinstance(command, click.Group):
        place = next(place for place, word in enumerate(arguments) if not word.startswith("-"))
        command.make_context(name, arguments[: place + 1])
        parse(command.commands[arguments[place]], arguments[place], arguments[place + 1 :])
    else:
        command.make_context(name, list(arguments))


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """The current folder, with the sample's bundle and survey under the names that the manual uses."""
    monkeypatch.chdir(tmp_path)
    Path("build").mkdir()
    for name in ("site", "north", "west", "build/room"):
        shutil.copy(sample.BUNDLE, f"{name}.beamvis")
    shutil.copytree(sample.FRAME.parent, "sdk/beamvis/sample")
    for name in ("survey", "second-survey", "examples/room"):
        shutil.copytree(ROOT / "examples/room", name)
    np.save("weights.npy", np.ones((36, 32), complex))
    return tmp_path


def run_python(page):
    """Run the page's Python blocks in order, as one program, and return its names."""
    names = {"__name__": "manual"}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), names)
    return names


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_runs_and_prints_what_the_page_says(page, readers_folder, capsys):
    run_python(page)
    promised = re.findall(r"```python\n[^`]*```\s*```text\n([^`]*)```", PAGES[page])
    assert capsys.readouterr().out == "".join(promised)


def test_the_trackers_loop_steers_by_its_probes_and_sweeps_when_it_declines():
    names = run_python("sdk.md")
    candidates = names["prediction"].candidates
    calls = []

    class Radio:
        def measure(self, probe):
            calls.append("measure")
            return probe.snr_db

        def steer(self, beam):
            calls.append(beam.pair)

        def sweep(self):
            calls.append("sweep")
            return {candidate.pair: candidate.snr_db for candidate in candidates}

    names["step"](np.zeros_like(names["frame"]), Radio())
    assert calls == ["sweep"]
    names["step"](names["frame"], Radio())
    assert "measure" in calls and calls[-1] == candidates[0].pair


@pytest.mark.parametrize("page", pages_with("sh"))
def test_commands_run_or_parse(page, readers_folder, monkeypatch):
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M)
    subprocess.run(["sh", "-n"], input="".join(blocks(page, "sh")), text=True, check=True)
    for program, *arguments in commands(page):
        if program == "make":
            assert set(arguments) <= set(targets)
        for word in [program, *arguments]:
            if word.startswith(("deploy/", "examples/", "benchmarks/", "docs/")):
                assert (ROOT / word).exists()
        if program not in PROGRAMS:
            continue
        if QUICK.match(shlex.join([program, *arguments])):
            done = CliRunner().invoke(PROGRAMS[program], arguments, catch_exceptions=False)
            assert done.exit_code == 0, done.output
        else:
            with monkeypatch.context() as patch:
                patch.setattr(click.Path, "convert", lambda _, value, *__: Path(value))  # It need not exist.
                parse(PROGRAMS[program], program, arguments)


@pytest.mark.parametrize("wrong", ["sarve a.toml", "serve a.toml --chek", "record a.toml", "demo --port x"])
def test_parsing_refuses_a_wrong_command(wrong):
    with pytest.raises((click.UsageError, KeyError)):
        parse(edge_cli.main, "beamvis-edge", wrong.split())


@pytest.mark.parametrize("page", pages_with("toml"))
def test_settings_are_valid(page, readers_folder, monkeypatch):
    Path("my_radio.py").write_text(blocks("own-radio.md", "python")[0])
    monkeypatch.syspath_prepend(readers_folder)
    monkeypatch.delitem(sys.modules, "my_radio", raising=False)
    for block in blocks(page, "toml"):
        table = tomllib.loads(block)
        if "project" in table:
            assert list(table["project"]["entry-points"]) == ["beamvis.radios"]
        elif "end" in table:
            check(AgentSettings, table, Path("tx.toml"))
        else:
            if "tls" in table:
                need("openssl")
                script = ROOT / "deploy/make-certificates.sh"
                subprocess.run([script, "192.0.2.10"], capture_output=True, check=True)
            # A block may show only the lines to add to a daemon's settings.
            check(DaemonSettings, {"links": {"lab": {}}, **table}, Path("daemon.toml"))


def test_pages_that_the_source_names_exist():
    patterns = [
        "sdk/**/*.py",
        "edge/**/*.py",
        "converters/**/*.py",
        "examples/**/*.toml",
        "examples/*.py",
        "deploy/*",
    ]
    texts = [path.read_text() for pattern in patterns for path in ROOT.glob(pattern)]
    named = {page for text in texts for page in re.findall(r"docs/([\w-]+\.md)", text)}
    assert named and named <= PAGES.keys()


@pytest.fixture(scope="module")
def source():
    """The packages as the reference's generator reads them."""
    loader = griffe.GriffeLoader(search_paths=[ROOT / "sdk", ROOT / "edge"])
    loader.load("beamvis")
    loader.load("beamvis_edge")
    return loader.modules_collection


def reference_entries(page):
    """Each name that a page of the reference shows, with the members that it is limited to, if any."""
    entries = re.findall(r"^::: (beamvis\S*)\n((?: .*\n)*)", PAGES[page], re.M)
    return {name: yaml.safe_load(text)["options"]["members"] if text else None for name, text in entries}


def test_the_reference_has_every_exported_name(source):
    exported = {
        f"{module}.{name}" for module in ("beamvis", "beamvis_edge.agent") for name in source[module].exports
    }
    assert exported <= reference_entries("api.md").keys()


def test_the_reference_has_every_setting():
    for name, listed in reference_entries("settings.md").items():
        settings = pkgutil.resolve_name(name)
        assert set(listed) == {key for key, field in settings.model_fields.items() if not field.exclude}, name


def test_every_public_name_has_a_docstring(source):
    lacking = []
    for name, listed in (reference_entries("api.md") | reference_entries("settings.md")).items():
        owner = source[name]
        own = [key for key, one in owner.members.items() if not (HIDDEN.match(key) or one.is_imported)]
        shown = [owner.all_members[key] for key in listed or own]
        if not name.endswith(".Options"):  # The driver's docstring stands for that of its settings.
            shown.append(owner)
        lacking += [one.path for one in shown if not one.docstring]
    assert not lacking, "\n".join(lacking)


@pytest.mark.slow
def test_the_first_bundle_is_trained_as_the_guide_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("examples", "sdk"):
        Path(name).symlink_to(ROOT / name)
    build, predict = (words for words in commands("try.md") if "build/room.beamvis" in words)
    for program, *arguments in (build, predict):
        done = CliRunner().invoke(PROGRAMS[program], arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
    assert re.search(r"frame.jpg: tx \d+, rx \d+", done.stdout) and Path("build/room-report.html").exists()
