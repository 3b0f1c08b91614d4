"""`metagate convert`, from an optests failures dict to expectations."""

import json

import pytest

pytestmark = pytest.mark.usefixtures("warm_python")

OPS = """
import torch

def define(name, kernel, fake):
    torch.library.define(f"lib::{name}", "(Tensor x) -> Tensor")
    torch.library.impl(f"lib::{name}", "cpu", kernel)
    if fake is not None:
        torch.library.register_fake(f"lib::{name}", fake)

def refuse(x):
    raise ValueError("no input will do")

define("halve", lambda x: x.contiguous() / 2, lambda x: x.new_empty(x.shape))
define("copy", lambda x: x.new_zeros(x.shape), lambda x: x.new_empty(x.shape))
define("unlisted", lambda x: x.new_zeros(1), lambda x: x.new_empty(2))
define("no_fake", lambda x: x.new_zeros(1), None)
define("picky", refuse, refuse)
define("pokes", lambda x: x.new_zeros(x.data.fill_(3).shape), lambda x: x.new_empty(x.shape))
define("trained", lambda x: x.new_zeros(x.shape), lambda x: x.new_empty(x.shape))
"""
COMMENT = 'integers "stay" integers\\\n[[skip]]'


def failures(data, version=1):
    return json.dumps({"_description": "", "_version": version, "data": data}, indent=2)


def entry(status="xfail", comment=""):
    return {"comment": comment, "status": status}


def test_narrows_what_fails_and_lists_the_rest(cli, check, tmp_path):
    (tmp_path / "ops.py").write_text(OPS)
    (tmp_path / "examples.txt").write_text(
        "".join(
            f"lib::{op}(f32[2,3])\n" for op in ("halve", "copy", "unlisted", "no_fake", "pokes")
        )
        + "lib::trained(f32[2,3]:grad)"
    )
    fake = "T.test_faketensor__test_it"
    schema, aot = "T.test_schema__test_it", "T.test_aot_dispatch_dynamic__test_it"
    autograd = "T.test_autograd_registration__test_it"
    data = {
        "lib::halve": {fake: entry(comment=COMMENT), schema: entry()},
        "lib::copy": {fake: entry("skip"), "T.test_faketensor__test_ok": entry("xsuccess")},
        "lib::no_fake": {fake: entry("skip")},
        "lib::picky": {fake: entry()},
        "lib::gone": {fake: entry()},
        "lib::pokes": {schema: entry(), fake: entry(), "T.test_speed__test_it": entry()},
        "lib::trained": {autograd: entry(), aot: entry()},
    }
    (tmp_path / "dict.json").write_text(failures(data))
    flags = ["--import", "ops.py", "--examples", "examples.txt", "--budget", 60, "--meta", "fake"]
    flags += ["--expect", "known.toml"]

    done = cli("convert", "dict.json", *flags)
    assert done.returncode == 0, done.stderr
    listing = done.stdout[done.stdout.index("converted: ") :].splitlines()
    assert [" ".join(line.split()[:2]) for line in listing] == [
        "converted: 5",
        f"lib::halve {fake}",
        f"lib::no_fake {fake}",
        f"lib::pokes {schema}",
        f"lib::trained {aot}",
        f"lib::trained {autograd}",
        "no longer",
        f"lib::copy {fake}",
        f"lib::halve {schema}",
        f"lib::pokes {fake}",
        "no counterpart:",
        f"lib::gone {fake}",
        f"lib::picky {fake}",
        "lib::pokes T.test_speed__test_it",
    ]
    for line, why in zip(listing[-3:], ("unknown op", "no valid example", "not one of opcheck's")):
        assert why in line

    findings = check("torch", *flags).report["findings"]
    judged = {(f["op"], f["kind"], f["status"]): f for f in findings if f["status"] != "warn"}
    assert set(judged) == {
        ("lib::halve", "dtype", "xfail"),
        ("lib::no_fake", "missing", "xfail"),
        ("lib::pokes", "mutation", "xfail"),
        ("lib::trained", "no-backward", "xfail"),
        ("lib::unlisted", "shape", "fail"),
    }
    assert judged["lib::halve", "dtype", "xfail"]["reason"] == COMMENT
    assert judged["lib::halve", "dtype", "xfail"]["when"] == "x is bool or an integer"
    assert fake in judged["lib::no_fake", "missing", "xfail"]["reason"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n "data": }', "dict.json:2:10: not valid JSON"),
        ("[1]", "dict.json:1:1: not a failures dict"),
        (failures({}, 2), "dict.json:3:15: the failures dict has version 2"),
        (failures({"a::b": []}), "dict.json:5:13: expected an object of tests"),
        (failures({"a::b": {"T.t": entry("xfial")}}), '8:19: unknown status "xfial"; did you mean'),
        ("[" * 100_000, "past the limits: nested 16 deep"),
    ],
    ids=["syntax", "other", "version", "tests", "status", "nesting"],
)
def test_refuses_a_bad_dict(cli, tmp_path, text, message):
    (tmp_path / "dict.json").write_text(text)
    done = cli("convert", "dict.json", "--expect", "known.toml")
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / "known.toml").exists()
