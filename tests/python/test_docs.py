"""Runs what the manual shows.

A fenced block whose first line is `# FILENAME` is saved under that name. A block tagged `sh` is
run, and each command must exit 0 unless its line ends in `# exits N`. Each line of a `text` block
that follows one must be in its output, in that order; `…` stands for anything. A page has one
folder, with a copy of examples/worker and the README's files.
"""

import os
import re
import shutil
import subprocess
import sys

import pytest
from conftest import BINARY, ROOT, require_onnx

pytestmark = pytest.mark.usefixtures("warm_python")

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_CUDA_BUILD = PAGES[0]  # test_cuda_*.py run it.
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def as_script(block):
    commands = re.sub(r"\\\n", " ", block)
    expected = r'code=0; { \1; } || code=$?; test "$code" = \2'
    return re.sub(r"^(.*\S) +# exits (\d)\b.*$", expected, commands, flags=re.MULTILINE)


def save(tag, block, folder):
    if tag != "sh" and (name := re.match(r"# ([\w.-]+\.\w+)\n", block)):
        (folder / name[1]).write_text(block[name.end() :] if tag == "json" else block, "utf-8")


def anchors(page):
    titles = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```sh\n" in page.read_text("utf-8") and page != NEEDS_CUDA_BUILD],
    ids=lambda page: page.name,
)
def test_the_commands_work(page, tmp_path):
    if " onnx " in page.read_text("utf-8"):
        require_onnx()
    run_page(page, tmp_path)


def assert_shows(output, block):
    rest = iter(output.splitlines())
    for line in block.splitlines():
        pattern = ".*".join(map(re.escape, line.split("…")))
        assert any(re.fullmatch(pattern, own) for own in rest), f"{line}\nis not in\n{output}"


def run_page(page, tmp_path, leaving_out=None):
    env = {key: value for key, value in os.environ.items() if not key.startswith("GITHUB_")}
    env["PATH"] = os.pathsep.join(
        [str(BINARY.parent), os.path.dirname(sys.executable), env["PATH"]]
    )
    env["PYTHONPATH"] = str(ROOT / "src" / "python")
    env["PYTEST_PLUGINS"] = "metagate.pytest_plugin"
    shutil.copytree(ROOT / "examples" / "worker", tmp_path / "examples" / "worker")
    for tag, block in BLOCK.findall(PAGES[0].read_text("utf-8")):
        save(tag, block, tmp_path)
    output = None
    for tag, block in BLOCK.findall(page.read_text("utf-8")):
        save(tag, block, tmp_path)
        if tag == "text" and output is not None and not leaving_out:
            assert_shows(output, block)
        output = None
        if tag == "sh" and not (leaving_out and leaving_out in block):
            command = ["bash", "-ec", as_script(block)]
            done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
            assert done.returncode == 0, f"{block}\n{done.stdout}\n{done.stderr}"
            output = done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_the_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_command_line_page_has_every_option(cli):
    page = (ROOT / "docs" / "cli.md").read_text("utf-8")
    options = set(re.findall(r"--[a-z-]+", cli("check", "--help").stdout))
    assert len(options) > 25
    assert {option for option in options if f"`{option}" not in page} == set()
