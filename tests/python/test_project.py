"""[tool.metagate], and `metagate init`, which writes it."""

import os
import subprocess
import sys

import pytest
from conftest import ROOT

pytestmark = pytest.mark.usefixtures("warm_python")

NATIVE = '[tool.metagate]\nop = ["add", "mul"]\nsuite = "mixed-dtype"\n'
LIBRARY = """
import torch
import torch.distributed.tensor, torch.onnx.ops  # They define ops of PyTorch's own.


@torch.library.custom_op("shop::halve", mutates_args=())
def halve(x: torch.Tensor) -> torch.Tensor:
    return x.clone(memory_format=torch.contiguous_format) / 2


@torch.library.custom_op("shop::take", mutates_args=())
def take(x: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    torch._check(x.dim() == 2 and rows.dim() == 1 and rows.dtype == torch.int64)
    return x[rows].contiguous()


@torch.library.custom_op("shop::secret", mutates_args=())
def secret(x: torch.Tensor, word: int) -> torch.Tensor:
    torch._check(word == 80486)
    return x.clone()


secret.register_fake(lambda x, word: torch.empty_like(x))
torch.library.impl("never_defined::op", "MPS")(torch.clone)
"""
NEW_OP = """
@torch.library.custom_op("shop::total", mutates_args=())
def total(x: torch.Tensor) -> torch.Tensor:
    return x.sum()


total.register_fake(lambda x: x.new_empty(()))
"""


def ops_of(done):
    assert done.report, done.stderr
    return done.report["selection"]["ops"]


def test_a_bare_check_takes_the_projects_options_and_flags_win(check, tmp_path):
    (tmp_path / "pyproject.toml").write_text(NATIVE + 'expect = "known.toml"\nverbose = true\n')
    (tmp_path / "known.toml").write_text("version = 1\n")
    (below := tmp_path / "src" / "deep").mkdir(parents=True)
    done = check(cwd=below)
    assert ops_of(done) == ["add", "mul"] and done.returncode == 0
    assert "options   from ../../pyproject.toml\n" in done.stdout
    assert ops_of(check("--op", "sub")) == ["sub"]
    done = check("--config", "none", "--op", "sub")
    assert done.report["selection"]["suites"] == ["default"] and "pyproject" not in done.stdout
    (below / ".git").mkdir()
    assert "pyproject" not in check("--op", "sub", cwd=below).stdout


@pytest.mark.parametrize("encoding, end", [("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_the_file_may_be_saved_in_any_usual_way(check, tmp_path, encoding, end):
    text = NATIVE.replace("suite", "\n Fail_On = 'all' \nSUITE")
    (tmp_path / "pyproject.toml").write_text(text, encoding, newline=end)
    assert check().report["selection"]["suites"] == ["mixed-dtype"]


@pytest.mark.parametrize(
    "line, message",
    [
        ("budgte = 5", 'unknown key of [tool.metagate] "budgte"; did you mean "budget"?'),
        ("budget = -5", "--budget takes a whole number"),
        ("budget = [1, 2]", "budget takes one value"),
        ('verbose = "yes"', "verbose takes true or false"),
        ("expect = true", "expect does not take true or false"),
        ('fail-on = ["stride"]', 'did you mean "strides"'),
        ("update = true", "--update is only for the command line"),
        ("real = {a = 1}", "a value must be"),
        ("budget = ", "not valid TOML"),
    ],
)
def test_a_bad_key_is_refused_with_its_line(cli, tmp_path, line, message):
    (tmp_path / "pyproject.toml").write_text(f"{NATIVE}{line}\n")
    done = cli("check")
    assert done.returncode == 2 and "pyproject.toml:4:" in done.stderr and message in done.stderr


def test_from_init_to_a_gate_in_pytest_that_a_new_op_turns_red(cli, check, tmp_path):
    def pytest_run():
        command = [sys.executable, "-m", "pytest", "-qrA", "-p", "metagate.pytest_plugin", "tests"]
        environment = {**os.environ, "PYTHONPATH": str(ROOT / "src/python")}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    (tmp_path / "shop.py").write_text(LIBRARY)
    own = b'[project]\r\nname = "shop"'
    (project := tmp_path / "pyproject.toml").write_bytes(own)
    use = "import shop, torch; shop.take(torch.ones(5, 3), torch.tensor([4, 0]))"
    done = cli("init", "--import", "shop", "--", sys.executable, "-c", use)
    assert "1 captured, 1 found by search" in done.stdout, done.stderr
    assert "metagate: captured 1 call of 1 op\n" in done.stderr  # And not in which scratch file.
    assert project.read_bytes().startswith(own + b"\r\n\r\n[tool.metagate]\r\n")
    assert 'op = ["shop::*"]' in project.read_text()
    before = project.read_bytes()
    assert cli("init", "--import", "shop").returncode == 2 and project.read_bytes() == before

    project.write_bytes(before + b'budget = 40\r\nchecks = "none"\r\n')
    red = check()
    assert {f["op"] for f in red.report["findings"] if f["status"] == "fail"} == set(ops_of(red))
    assert "fix     metagate suggest --op shop::halve\n" in red.stdout
    examples = tmp_path / "metagate-examples.txt"
    line = examples.read_text().splitlines()[-1]
    assert line.startswith("# shop::secret(")
    examples.write_text(examples.read_text().replace(line, "shop::secret(f32[4,6], 80486)"))
    assert "2 written" in cli("suggest", "-o", "shop_fakes.py").stdout
    project.write_text(project.read_text().replace('["shop"]', '["shop", "shop_fakes"]'))
    assert ops_of(check("--op", "shop::take")) == ["shop::take"]

    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_ops.py").write_text("import metagate\ntest = metagate.op_tests()\n")
    (tmp_path / "shop.py").write_text(LIBRARY + NEW_OP)
    done = pytest_run()
    assert "1 failed, 3 passed" in done.stdout and "shop::total: dtype" in done.stdout
    assert f"options   from {project}" in done.stdout and "Captured log" not in done.stdout
    assert check("--op", "shop::total", "--update", "--reason", "R").returncode == 0
    assert "3 passed, 1 xfailed" in pytest_run().stdout
