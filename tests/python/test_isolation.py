"""`metagate.check` outlives an op that dies or hangs."""

import importlib
import os
import time

import metagate
import pytest
import torch
from conftest import ROOT

X = torch.ones(4, 6)
QUICK = {"budget": 30, "checks": "none", "meta": "fake"}


def define(name, kernel):
    op = torch.library.custom_op(
        f"isolation::{name}", kernel, mutates_args=(), schema="(Tensor x) -> Tensor"
    )
    op.register_fake(lambda x: torch.empty_like(x))
    return op


def crashes(op, **options):
    with pytest.raises(metagate.CheckFailed) as caught:
        metagate.check(op, X, **{**QUICK, **options})
    report = caught.value.report
    assert report.counts["compared"] > 2 and "ran in this process" not in report.text
    return {f["real_outcome"] for f in report.findings if f["kind"] == "crash"}


def test_a_crash_on_a_variation_costs_one_case():
    op = define("aborts", lambda x: os.abort() if x.dtype == torch.half else x.clone())
    assert crashes(op) == {"crashed: SIGABRT"}


def test_a_hang_on_an_example_fails():
    with pytest.raises(metagate.CheckFailed, match="timed-out"):
        metagate.check(define("hangs", lambda x: time.sleep(600)), X, timeout=1, vary=False)


def test_an_op_that_shares_state_stays_in_the_process_and_that_is_said():
    pids = set()
    op = define("notes", lambda x: pids.add(os.getpid()) or x.clone())
    assert "ran in this process" not in metagate.check(op, X, isolate=True, **QUICK).text
    assert pids == set()
    assert "ran in this process" in metagate.check(op, X, **QUICK).text
    assert pids == {os.getpid()}


def test_a_new_interpreter_finds_the_op_by_its_module(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/data/gate-faults")
    op = importlib.import_module("strict_ops").dies
    assert crashes(op, isolate="import", budget=4) == {"crashed: SIGABRT"}


def test_a_domain_is_passed_on():
    op = define("halves", lambda x: x.clone().div_(2) if x.is_floating_point() else x.float())
    assert "x is floating" in metagate.check(op, X, domain="x is floating", **QUICK).text
