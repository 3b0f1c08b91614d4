"""examples/cpp, built outside our tree against an installed metagate, as a user would."""

import re
import shutil
import subprocess

from conftest import BINARY, ROOT

FAULTY_TEST = "mini/average.mixed_dtype/cpu"


def run(*command, expect_success=True):
    done = subprocess.run(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    assert (done.returncode == 0) == expect_success, done.stdout
    return done.stdout


def toolchain_options(build):
    """The example must be compiled as the libraries were: same compiler, Abseil and sanitizers."""
    cache = dict(re.findall(r"^(\w+):\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.M))
    names = ["CMAKE_CXX_COMPILER", "CMAKE_CXX_COMPILER_LAUNCHER", "CMAKE_EXE_LINKER_FLAGS"]
    names += [name for name in ("absl_DIR", "GTest_DIR") if "NOTFOUND" not in cache.get(name, "")]
    options = [f"-D{name}={cache[name]}" for name in names if cache.get(name)]
    if cache["METAGATE_SANITIZE"]:
        options.append(f"-DCMAKE_CXX_FLAGS=-fsanitize={cache['METAGATE_SANITIZE']}")
    return ["-G", cache["CMAKE_GENERATOR"], *options]


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text("utf-8"), flags=re.M)
    assert count > 0
    path.write_text(text, "utf-8")


def test_the_planted_fault_fails_is_accepted_and_outlives_its_fix(tmp_path):
    source, build, prefix = tmp_path / "mini", tmp_path / "build", tmp_path / "prefix"
    run("cmake", "--install", BINARY.parent, "--prefix", tmp_path / "staging")
    (tmp_path / "staging").rename(prefix)  # An installation can be moved.
    assert run(prefix / "bin" / "metagate", "--version").startswith("metagate ")
    shutil.copytree(ROOT / "examples" / "cpp", source)
    options = toolchain_options(BINARY.parent)
    run("cmake", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}", *options)

    def ctest(*args, green):
        run("cmake", "--build", build)
        return run("ctest", "--test-dir", build, "--output-on-failure", *args, expect_success=green)

    assert re.findall(r"Test +#\d+: (\S+)", ctest("-N", green=True)) == [
        FAULTY_TEST,
        "mini/average.layout/cpu",
        "mini/average.random/cpu",
        "mini/swap_axes.examples/cpu",
    ]
    report = ctest(green=False)
    assert f"{FAULTY_TEST} (Failed)" in report
    assert re.search(r"FAIL average +dtype +mini:meta ≠ mini:cpu", report)
    assert "0 tests failed out of 1" in ctest("-R", "swap_axes", green=True)

    edit(source / "mini_test.cc", r"^  // (average\.ExpectFailure| +\.)", r"  \1")
    absent_side = """
      library.sides.push_back({.name = "gpu", .probe = [] { return absl::NotFoundError("none"); }});
    """
    edit(source / "mini_test.cc", r"(?=^  testing::InitGoogleTest)", absent_side)
    report = ctest(green=True)
    assert len(re.findall(r"/cpu \.+ +Passed", report)) == 4
    assert len(re.findall(r"/gpu \(Skipped\)", report)) == 4

    edit(source / "mini.cc", r"\{a\.type, b\.type\}", "{a.type, b.type, Type::kFloat}")
    report = ctest("-R", FAULTY_TEST, green=False)
    assert report.count("XPASS average") == 1
    assert re.search(r"mini_test\.cc:\d+", report)
