"""The reports as their readers take them: an XML parser, a CSV reader, a browser, `merge`."""

import csv
import html
import json
import os
import re
import shutil
import subprocess
import xml.etree.ElementTree as ET

import pytest

HOSTILE = "=\"'></pre><script>document.title='owned'</script><img src=x>\x01"
DTYPES = "bool u8 i8 i16 i32 i64 f16 bf16 f32 f64 c32 c64 c128".split()


def finding(op, kind="dtype", status="fail", **fields):
    example = f"{op}(u8[], f16[])"
    return {
        "op": op,
        "kind": kind,
        "meta": "torch:meta",
        "real": "torch:cpu",
        "status": status,
        "cases": 24,
        "example": example,
        "rerun": f"metagate explain torch '{example}'",
        **fields,
    }


def report_of(ops, findings, failing=lambda lhs, rhs: (lhs, rhs) == ("u8", "f16")):
    def cell(op, lhs, rhs):
        examples = [f"strides: {op}({lhs}[2,1,2,2]{{1,0,4,2}}, {rhs}[2])"] * 3 * failing(lhs, rhs)
        return {
            "lhs": lhs,
            "rhs": rhs,
            "compared": 8,
            "failing": len(examples),
            "examples": examples,
        }

    counts = {"cases": 1352, "compared": 1352, "both_refused": 0}
    return {
        "version": 1,
        "selection": {"subject": "torch", "ops": ops, "suites": [], "seed": 0, "shard": "1/1"},
        "counts": counts,
        "sides": [
            {"name": "torch:cpu", "status": "ran"},
            {"name": "torch:cuda", "status": "not-run", "reason": HOSTILE},
        ],
        "findings": findings,
        "ops": [
            {"op": op, "counts": counts, "grid": [cell(op, a, b) for a in DTYPES for b in DTYPES]}
            for op in ops
        ],
    }


@pytest.fixture
def render(cli, tmp_path):
    """Writes a JSON report in one format, and gives that file."""

    def run(report, flag):
        (tmp_path / "in.json").write_text(json.dumps(report))
        done = cli("merge", "in.json", flag, "out")
        assert done.returncode == 1, done.stderr
        return tmp_path / "out"

    return run


@pytest.fixture
def hostile():
    findings = [
        finding("ldexp"),
        finding("pow", "strides", real_outcome="f32[2,3]{1,2}", predicted="f32[2,3]"),
        finding("pow", status="xfail", reason=HOSTILE, link="javascript:1", location="k.toml:3"),
        finding("pow", status="xfail", reason="another", location="k.toml:9"),
        finding(HOSTILE, "rejects", predicted=f"rejected: {HOSTILE}"),
    ]
    return report_of(["add", "ldexp", "pow", HOSTILE], findings)


def test_junit_parses_and_its_totals_are_its_tests(render, hostile):
    (suite,) = ET.parse(render(hostile, "--junit")).getroot()
    tests = {(test.get("classname"), test.get("name")): test for test in suite}
    assert len(tests) == len(suite) == int(suite.get("tests"))
    for total, element, count in [
        ("failures", "failure", 3),
        ("errors", "error", 0),
        ("skipped", "skipped", 3),
    ]:
        assert int(suite.get(total)) == len(suite.findall(f"*/{element}")) == count
    assert "ldexp(u8[], f16[])" in tests["metagate.torch.ops", "ldexp"].find("failure").text
    assert ("metagate.torch.ops", HOSTILE.replace("\x01", "\\x01")) in tests
    assert not suite.findall(".//script")


def test_a_name_that_is_a_formula_stays_text_in_the_csv(render, hostile):
    with open(render(hostile, "--csv"), newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["red findings"] for row in rows] == ["0", "1", "1", "1"]
    assert rows[3]["op"] == "'" + HOSTILE.replace("\x01", "\\x01")


def test_the_page_of_sixty_failing_ops_is_under_5_mb(render):
    ops = [f"special.shifted_chebyshev_polynomial_{i}" for i in range(60)]
    findings = [finding(op, when="lhs is permuted, " * 8 + str(i)) for op in ops for i in range(7)]
    page = render(report_of(ops, findings, failing=lambda lhs, rhs: True), "--html")
    assert page.stat().st_size < 5_000_000


DRIVER = """<script type=module>
const all = (selector) => [...document.querySelectorAll(selector)];
const shown = (what) => all(what).filter((e) => !e.closest("[hidden]")).map((e) => e.textContent);
const filter = (text) => {
  all("nav input")[0].value = text;
  all("nav input")[0].dispatchEvent(new Event("input"));
  return [shown(".cause .ops"), shown(".op h3")];
};
const seen = {title: document.title, text: document.body.innerText, causes: shown(".cause .ops")};
seen.active = all("img, script, a[href^=javascript]").length;
seen.loaded = performance.getEntriesByType("resource").length;
seen.pictures = all(".layouts svg").map((svg) => svg.textContent);
seen.marks = ["u8 f16", "f16 u8"].map((pair) => {
  const [lhs, rhs] = pair.split(" ").map((name) => DTYPES.indexOf(name) + 1);
  return all(".heat")[1].rows[lhs].cells[rhs].textContent;
});
seen.filtered = [filter("POW strides"), filter("ldexp"), filter("")];
all("nav button.fail")[0].click();
seen.expected = shown(".cause .badge");
all(".heat")[1].querySelector(".some").click();
seen.cell = all("aside")[0].innerText;
all(".heat")[1].dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowDown", bubbles: true}));
seen.below = all("aside h3")[0].innerText;
navigator.clipboard.writeText = async (text) => { seen.copied = text; };
all(".cause .copy")[0].click();
document.body.replaceChildren(document.createElement("pre"));
all("pre")[0].textContent = JSON.stringify(seen);
</script>"""


def test_the_page_works_in_a_browser_with_no_network(render, hostile, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("Chromium is not installed")
    page = tmp_path / "page.html"
    driver = DRIVER.replace("DTYPES", json.dumps(DTYPES))
    page.write_text(render(hostile, "--html").read_text("utf-8") + driver, "utf-8")
    command = [browser, "--headless", "--disable-gpu", f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--no-sandbox"] * (os.geteuid() == 0)  # It has none for root.
    dom = subprocess.run(
        [*command, "--dump-dom", page.as_uri()], capture_output=True, encoding="utf-8", timeout=300
    )
    seen = json.loads(html.unescape(re.search("<body><pre>(.*)</pre>", dom.stdout)[1]))

    assert seen["title"] == "metagate torch: red"
    assert seen["text"].count("<script>document.title='owned'</script>") >= 4
    assert (seen["active"], seen["loaded"]) == (2, 0)  # The page's script and this test's.
    assert seen["pictures"] == ["024135", "012345"]
    assert seen["marks"] == ["×", "·"]
    assert seen["filtered"][:2] == [[["pow"], []], [["ldexp"], ["ldexp"]]]
    assert seen["filtered"][2][0] == seen["causes"]
    assert seen["expected"] == ["XFAIL", "XFAIL"]
    for text in ["ldexp: u8 with f16", "8 cases, 3 differ", "ldexp(u8[2,1,2,2]{1,0,4,2}, f16[2])"]:
        assert text in seen["cell"]
    assert seen["below"] == "ldexp: i8 with f16"
    assert seen["copied"] == "metagate explain torch 'ldexp(u8[], f16[])'"


@pytest.fixture
def red_run(cli, tmp_path):
    """The arguments of a check of five ops against a recording with two wrong dtypes."""
    ops = ["--op", "add,mul,sub,eq,hypot", "--suite", "mixed-dtype"]
    lines = cli("run", "native:cpu", *ops).stdout
    for op in ("mul", "hypot"):
        lines = re.sub(rf"(?m)^({op}\(f16\[\], f16\[\]\) -> )f16", r"\1f32", lines)
    (tmp_path / "cpu.txt").write_text(lines)
    return ["check", *ops, "--real", "recorded:cpu.txt"]


def untimed(text):
    return {key: value for key, value in json.loads(text).items() if key != "timing"}


@pytest.mark.parametrize("count", [4, 7])
def test_shards_merge_into_one_run(cli, red_run, count):
    whole = cli(*red_run, "--json", "-")
    assert {f["op"] for f in json.loads(whole.stdout)["findings"] if f["kind"] == "dtype"} == {
        "mul",
        "hypot",
    }
    files = [f"{shard}.json" for shard in range(count, 0, -1)]
    for file in files:
        cli(*red_run, "--shard", f"{file[0]}/{count}", "--json", file)
    merged = cli("merge", *files, "--json", "-")
    assert (merged.returncode, untimed(merged.stdout)) == (1, untimed(whole.stdout))
    assert "FAIL" in merged.stderr

    missing = cli("merge", *files[1:], "--junit", "-")
    assert missing.returncode == 3 and f"shard {count}/{count} is missing" in missing.stderr
    assert ET.fromstring(missing.stdout).get("errors") == "1"
    twice = cli("merge", *files, files[0])
    assert twice.returncode == 2 and "are both shard" in twice.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_merge_reads_a_report_that_windows_saved(cli, hostile, tmp_path, encoding):
    text = json.dumps(hostile, indent="\t").replace("\n", "\r\n")
    (tmp_path / "é é.json").write_bytes(text.encode(encoding))
    assert len(json.loads(cli("merge", "é é.json", "--json", "-").stdout)["findings"]) == 5


@pytest.mark.parametrize(
    "text, code, message",
    [
        ("", 3, "r.json is empty"),
        ('{"version": 2}', 2, "r.json:1:13: version: this report has format version 2"),
        ('{"version": 1,\n  "counts"', 2, "r.json:2:"),
    ],
)
def test_merge_refuses(cli, tmp_path, text, code, message):
    (tmp_path / "r.json").write_text(text)
    done = cli("merge", "r.json")
    assert done.returncode == code and message in done.stderr


def test_annotations_and_colour_appear_only_where_asked_for(cli, red_run):
    assert not re.search("(?m)^::|\x1b", cli(*red_run).stdout)
    assert re.search("(?m)^::error ", cli(*red_run, env={"GITHUB_ACTIONS": "true"}).stdout)
    assert "\x1b[1;31mFAIL" in cli(*red_run, "--color", "always").stdout


def test_outputs_that_cannot_be_written(cli, red_run, tmp_path):
    clash = cli(*red_run, "--json", "r", "--html", "./r")
    assert clash.returncode == 2 and "--json and --html both write to" in clash.stderr
    full = cli(*red_run, "--json", "/dev/full", "--html", "r.html")
    assert full.returncode == 3 and "/dev/full" in full.stderr
    assert "FAIL" in full.stdout and (tmp_path / "r.html").exists()
