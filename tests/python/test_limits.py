"""Past a limit, the answer is a short message and exit 2, under a cap on address space."""

import gzip
import resource

import pytest
from conftest import BINARY

CPU_SECONDS = 20  # Far more than any of these needs, and far less than doing the work would take.
MIB = 1 << 20


@pytest.fixture(scope="module")
def cap():
    program = BINARY.read_bytes()
    sanitized = b"__asan_init" in program or b"__tsan_init" in program

    def apply(address_space=4 << 30):
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        if not sanitized:  # Their shadow memory alone is larger.
            resource.setrlimit(resource.RLIMIT_AS, (address_space, address_space))

    return apply


@pytest.fixture
def refusal(cli, cap):
    def run(*args):
        done = cli(*args, preexec_fn=cap)
        assert (done.returncode, done.stdout) == (2, ""), done.stderr[:500]
        assert len(done.stderr) < 300 and done.stderr.count("\n") == 1
        return done.stderr

    return run


PAST_A_LIMIT = {
    "rank": ("add(f32[" + "1," * 65 + "], 1)", "the limit is 64"),
    "elements": ("add(bool[268435457], 1)", "too many elements; the limit is 268,435,456"),
    "broadcast": ("add(f32[100000,1], f32[100000])", "too many elements"),
    "bytes": ("add(c128[50000000], c128[50000000])", "too many bytes; the limit is 1,073,741,824"),
    "promoted-bytes": ("add(bool[200000000], 1j)", "too many bytes"),
    "stride": ("add(f32[2]{4000000000}, 1)", "too many bytes"),
    "offset": ("add(f32[2]+9223372036854775807, 1)", "too many bytes"),
    "product-overflows": ("add(f32[4294967296,4294967296], 1)", "too many elements"),
    "empty-overflows": ("add(f32[0,4294967296,4294967296], 1)", "too many elements"),
    "size-overflows": ("add(f32[99999999999999999999], 1)", "too large for a size"),
    "scalar-overflows": ("add(f32[1], " + "9" * 5000 + ")", "does not fit in 64 bits"),
    "negative-size": ("add(f32[-1], 1)", "a size cannot be negative"),
    "negative-stride": ("add(f32[2]{-1}, 1)", "a stride cannot be negative"),
    "strides-and-rank": ("add(f32[2,3]{1}, 1)", "1 stride for a tensor of rank 2"),
    "nesting": ("add(" + "[" * 100000, "nested too deeply; the limit is 16"),
    "name": ("a" * 100000 + "(1)", "too long"),
    "line": ("add(" + "1," * MIB + ")", "the line is past the limit of 1 MiB"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_case_past_a_limit(refusal, tmp_path, name):
    line, cause = PAST_A_LIMIT[name]
    (tmp_path / "f").write_text(f"add(1, 1) -> i64[]\n{line}\n")
    for flag in ("--cases=f", "--examples=f", "--real=recorded:f"):
        message = refusal("check", flag)
        assert "f:2:" in message and cause in message
    if len(line) < 100_000:
        assert cause in refusal("explain", line)


def test_a_file_past_the_limit(refusal, tmp_path):
    member = gzip.compress(b"add(1, 1) -> 2\n" * (MIB // 2))
    (tmp_path / "bomb.gz").write_bytes(member * 140)
    with open(tmp_path / "sparse", "wb") as file:
        file.truncate((1 << 30) + 1)
    for name in ("bomb.gz", "sparse"):
        assert f"{name}: the file is past the limit of 1 GiB" in refusal("check", "--cases", name)
    assert "past the limit" in refusal("check", "--real", "recorded:sparse")
    assert "past the limit" in refusal("check", "--expect", "bomb.gz")
    assert "past the limit" in refusal("merge", "bomb.gz")


def test_an_endless_file(refusal):
    for args in (("check", "--cases"), ("check", "--expect"), ("merge",)):
        assert "/dev/zero:1:1: a NUL byte" in refusal(*args, "/dev/zero")


@pytest.mark.parametrize(
    ("args", "text"),
    [
        (("merge",), '{"version": 1, "findings": ' + "[" * MIB),
        (("merge",), '{"version": 1, "counts": ' + '{"a":' * MIB),
        (("merge",), '{"version": 1, "counts": "' + "x" * MIB),
        (("check", "--expect"), "version = 1\nx = " + "[" * MIB),
        (("check", "--expect"), "version = 1\n" + "a." * MIB + "a = 1"),
        (("check", "--expect"), "version = 1\n[" + "a." * MIB + "a]"),
        (("check", "--expect"), "version = 1\n" + "x" * MIB + " = 1"),
        (("check", "--expect"), 'version = 1\n[[skip]]\nops="a"\nwhen="' + "x is 1, " * MIB + '"'),
    ],
    ids=range(8),
)
def test_a_document_that_is_deep_or_long(refusal, tmp_path, args, text):
    (tmp_path / "document").write_text(text)
    assert "document" in refusal(*args, "document")


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf\r\n# nothing\r\n", gzip.compress(b"")])
def test_an_empty_file_cannot_be_checked(cli, tmp_path, content):
    (tmp_path / "f").write_bytes(content)
    for args in ("check --cases f", "check --examples f", "check --op mul --real recorded:f"):
        assert cli(*args.split()).returncode == 3, args
    assert cli("run", "native:cpu", "--cases", "f").returncode == 3


def test_cases_at_the_limits_are_checked(check, cap, tmp_path):
    lines = ["add(f32[" + "1," * 64 + "], 1)", "add(u8[2]{50000000}, 1)", "#" * MIB]
    (tmp_path / "f").write_text("\n".join(lines))
    done = check("--cases", "f", preexec_fn=cap)
    assert (done.returncode, done.report["counts"]["compared"]) == (0, 2), done.stderr


def test_many_jobs_fit_under_the_cap(check, cap):
    done = check("--suite", "inplace", "--real", "cpu", "--jobs", 64, preexec_fn=cap)
    assert done.returncode == 0, done.stderr


def test_a_file_larger_than_its_share_of_memory_keeps_its_order(cli, tmp_path):
    ops = ["add", "mul", "sub"]
    lines = [f"{ops[i % 3]}(f32[{'1,' * 40}{i % 7}], {i})" for i in range(30_000)]
    (tmp_path / "f").write_text("\n".join(lines))
    done = cli("run", "native:meta", "--cases", "f", env={"TMPDIR": str(tmp_path)})
    assert [x.split(" -> ")[0] for x in done.stdout.splitlines() if x[0] != "#"] == lines
    assert [path.name for path in tmp_path.iterdir()] == ["f"]
