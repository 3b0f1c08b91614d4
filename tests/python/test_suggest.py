"""`metagate suggest` writes fakes that pass the gate, opcheck and the compiler."""

import re
import subprocess
import sys

import pytest
from conftest import ROOT

pytestmark = pytest.mark.usefixtures("warm_python")

DATA = ROOT / "tests/data/suggest"
OPS = ("--import", DATA / "ops.py", "--examples", DATA / "examples.txt")
QUICK = ("--budget", 60, "--checks", "none", "--meta", "fake")
CALLS = """{
    add: [(r(3, 5).T, r(5, 3)), (r(7, 1, 2).half(), r(3, 2))],
    linear: [(r(2, 3, 7), r(4, 7), r(4)), (r(9, 5), r(3, 5))],
    pool: [(r(3, 17), 4, 3), (r(5, 9), 2, 2)],
    join: [([r(2, 3, 4), r(2, 5, 4).double()], -2)],
    pick: [(r(3, 4, 5).relu(),)],
    pack: [(r(3, 50), 12), (r(7, 9), 4)],
    copies: [([r(3, 5).T, r(2), r(7)], True)],
    halve: [(torch.arange(5),)],
    torch.ops.bare.stats.default: [(r(2, 3, 5), True), (r(3, 4), False)],
}"""


def passing(ops, fakes, calls):
    command = [sys.executable, DATA / "use_fakes.py", ops, fakes, calls]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return set(done.stdout.split()), done.stderr


def verified(done):
    return set(re.findall(r"^VERIFIED  (\S+):", done.stdout, re.MULTILINE))


def test_each_kind_of_rule_is_found_and_an_op_with_none_does_not_stop_the_others(cli, tmp_path):
    done = cli("suggest", *OPS, "--budget", 250, "--meta", "fake", "-o", "fakes.py")
    assert done.returncode == 1, done.stderr
    assert "NO FAKE   bare::bits: no rule fits output 1's shape\n" in done.stdout
    assert "bare::bits(f32[4,6]) -> f32[4,6], f32[2]\n" in done.stdout
    assert "9 written, 1 not found, 1 not needed" in done.stdout
    text = (tmp_path / "fakes.py").read_text()
    assert "bare::bits" not in text and "bare::right" not in text
    assert "def _(x, group, *, scales=True):" in text
    assert "(x.shape[1] - window) // stride + 1" in text
    assert '_register_autocast(torch.ops.bare.linear.default, "cpu")' in text
    assert text.count("new_dynamic_size()") == 1
    passed, errors = passing(DATA / "ops.py", tmp_path / "fakes.py", CALLS)
    assert passed == verified(done) and len(passed) == 9, errors


def test_a_failure_points_to_the_command_whose_module_mends_it(cli, check, tmp_path):
    one = (*OPS, "--op", "bare::halve", *QUICK)
    red = check(*one)
    assert "     fix     metagate suggest --op bare::halve --import " in red.stdout
    printed = cli("suggest", *one)
    assert printed.returncode == 0 and "VERIFIED  bare::halve" in printed.stderr
    (tmp_path / "fakes.py").write_text(printed.stdout)
    assert check(*one, "--import", "fakes.py").returncode == 0


def test_it_adds_to_its_own_file_and_overwrites_no_other(cli, tmp_path):
    fakes = tmp_path / "fakes.py"
    for op in ("bare::halve", "bare::stats"):
        done = cli("suggest", *OPS, "--import", "fakes.py", "--op", op, *QUICK, "-o", "fakes.py")
        assert done.returncode == 0, done.stderr
    assert re.findall("bare::[a-z]+", fakes.read_text()) == ["bare::halve", "bare::stats"]
    edited = fakes.read_text() + "# Mine.\n"
    for text, why in [(edited, "edited since"), ("import torch\n", "did not write it")]:
        fakes.write_text(text)
        done = cli("suggest", *OPS, "-o", "fakes.py")
        assert (done.returncode, fakes.read_text()) == (2, text) and why in done.stderr


def test_the_checks_that_unguarded_asks_for_are_written(cli, tmp_path):
    (tmp_path / "ops.py").write_text(
        (ROOT / "tests/data/gate-faults/lax_ops.py")
        .read_text()
        .replace("    torch.library.reg", "#")
    )
    (tmp_path / "ex.txt").write_text("lax::add_bias(f32[4,6], f32[6])")
    done = cli("suggest", "--import", "ops.py", "--examples", "ex.txt", *QUICK)
    assert done.returncode == 0, done.stderr
    assert re.search(r"torch._check\(bias.shape\[0\] == x.shape\[-1\]\)", done.stdout)


@pytest.mark.long
def test_the_planted_ops_get_their_fakes_back(cli, check, tmp_path):
    planted = ROOT / "tests/data/planted-faults"
    bare = (planted / "faulty_ops.py").read_text().replace("    op.register_fake(fake)\n", "")
    (tmp_path / "ops.py").write_text(bare)
    examples = (planted / "examples.txt").read_text()
    (tmp_path / "other.txt").write_text(examples.replace("4,6", "7,10").replace("[6,5]", "[10,3]"))
    ops = ("--import", "ops.py", "--examples")
    done = cli("suggest", *ops, planted / "examples.txt", "--budget", 600, "-o", "fakes.py")
    assert len(verified(done)) == 62, done.stdout  # The other returns nothing.
    again = check(*ops, "other.txt", "--import", "fakes.py", "--budget", 300)
    assert again.returncode == 0, again.stdout
    calls = """{op: [EXAMPLES[op]] for op in SEEDED + CLEAN} | {
        TWINS[op]: [EXAMPLES[op] if field == "fake_accepts" else witness]
        for op, (field, witness) in FAULTS.items()
    }"""
    passed, errors = passing(tmp_path / "ops.py", tmp_path / "fakes.py", calls)
    assert verified(done) <= passed, errors


def test_a_result_that_is_a_negative_number_is_fitted_too(cli, tmp_path):
    (tmp_path / "below.py").write_text(
        "import torch\n"
        "@torch.library.custom_op('bare::below', mutates_args=())\n"
        "def below(x: torch.Tensor) -> int:\n"
        "    return -x.numel() - 1\n"
    )
    done = cli("suggest", "--import", "below.py", "--op", "bare::below", *QUICK)
    assert "Traceback" not in done.stderr and done.returncode in (0, 1)
    assert re.search("(VERIFIED|NO FAKE) +bare::below", done.stdout + done.stderr)
