"""The command line, workload files and template errors."""

import pytest

WORKLOAD = "# two layers\nqkv: linear n=8 k=4 m=1..64  # fused\n\nrmsnorm n=8\n"
CANONICAL = "qkv: linear m=1..64 n=8 k=4\nrmsnorm n=8\n"
SAVED_AS = {
    "clean": WORKLOAD,
    "bom and crlf": "\ufeff" + WORKLOAD.replace("\n", "\r\n"),
    "cr": WORKLOAD.replace("\n", "\r"),
    "tabs, case and no last newline": "  qkv :\tLINEAR  K=4\tN=8 m=1..64 dtype=BF16\n RMSNorm n=8",
    "a repeated problem": WORKLOAD + "again: rmsnorm n=8 eps=1e-6\n",
    "its own output": CANONICAL,
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_workload_file_as_people_save_it(command, tmp_path, name):
    (tmp_path / "my layers").write_bytes(SAVED_AS[name].encode())
    assert command("tune", tmp_path / "my layers", "--dry-run").stdout == CANONICAL


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"rmsnorm n=8\r\n\r\nlinear q=1\r\n", "layers:3: unknown linear key 'q'"),
        (WORKLOAD.encode("utf-16"), "UTF-16"),
        (b"# nothing\n", "holds no problem"),
        (b'{"hidden_size": 8,\n oops}', "line 2: not one JSON object"),
        (b"\n" * (17 << 20), "is over 16 MiB"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_named_with_its_cause(command, tmp_path, contents, message):
    (tmp_path / "layers").write_bytes(contents)
    assert message in command("tune", tmp_path / "layers", status=2).stderr


def test_set_applies_where_the_key_exists(command):
    words = ["linear", "n=8", "k=4", "rmsnorm n=8", "--set", "act=relu", "--set", "dtype=f32", "--dry-run"]
    assert command("tune", *words).stdout == "linear n=8 k=4 dtype=f32 act=relu\nrmsnorm n=8 dtype=f32\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "kernsmith tune"),
        (["tuen"], "did you mean 'tune'"),
        (["tune"], "name a problem"),
        (["tune", "missing.json"], "there is no file or folder missing.json"),
        (["tune", "linear", "--budgt", "3"], "did you mean 'budget'"),
        (["tune", "linear", "--budget", "soon"], "invalid numeric value"),
        (["tune", "linear", "--budget", "-3"], "--budget must be"),
        (["tune", "linear", "--threads", "2,0"], "--threads 0"),
        (["tune", "linear", "--target", "avx3"], "did you mean 'avx2'"),
        (["tune", "linear", "--device", "tpu"], "unknown device 'tpu'"),
        (["tune", "linear", "--set", "eps=1"], "none of the problems has the key 'eps'"),
        (["tune", "linear", "--quantize", "int4"], "apply to a model"),
        (["emit", "linear", "--variant", "rows=99"], "outside the schedule's space"),
        (["ops", "rmsnrom"], "did you mean 'rmsnorm'"),
        (["cache", "lsit"], "did you mean 'list'"),
    ],
)
def test_a_wrong_call_exits_2_and_writes_nothing(command, cache, words, message):
    done = command(*words, status=2)
    assert message in done.stderr
    assert not done.stdout
    assert not cache.exists()


def test_tune_bench_and_list_print_their_tables(command, cache):
    problem = "linear m=1..4 n=32 k=32"
    tuned = command("tune", f"tiny: {problem}", "--budget", 0).stdout.splitlines()
    assert tuned[0].split() == ["bucket", "time", "gain", "of", "ceiling", "winner"]
    assert tuned[1].startswith(f"tiny: {problem}")
    assert [line.split()[0] for line in tuned[2:]] == ["m=1", "m=4"]
    (benched,) = command.json("bench", problem)
    assert benched["state"] == "tuned"
    assert [(row["at"], row["us"] > 0, row["ceiling_us"] > 0) for row in benched["buckets"]] == [
        ("m=1", True, True),
        ("m=4", True, True),
    ]
    assert command("cache", "list").stdout.splitlines()[1].endswith("m=1, m=4")


def test_ops_and_info_describe_what_there_is(command):
    assert {"linear", "quantize", "rmsnorm"} <= {each["name"] for each in command.json("ops")}
    assert "none|token|group" in command("ops", "linear").stdout
    info = command.json("info", "--ceilings", "--threads", 1)
    assert (info["targets"][-1], info["threads"]) == ("portable", 1)
    assert min(info["ceilings"].values()) > 0


def test_emit_takes_a_variant_and_any_target(command):
    source = command("emit", "linear n=64 k=64", "--target", "avx512", "--variant", "rows=3 vectors=2").stdout
    assert "tile_3(" in source and "tile_4(" not in source and "LANES = 16" in source


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("% if then", "rmsnorm/rows.c:3:"),
        ("${p.size}", "rmsnorm/rows.c:3: ${p.size} is nil"),
        ("${nothing}", "rmsnorm/rows.c:3: 'nothing' is not defined"),
        ("% os.execute('true')", "rmsnorm/rows.c:3: 'os' is not defined"),
        ("int x = undeclared;", "rmsnorm/rows.c:3:"),
    ],
)
def test_a_templates_errors_point_at_its_own_line(command, cache, tmp_path, line, message):
    (tmp_path / "rmsnorm").mkdir()
    (tmp_path / "rmsnorm/rows.c").write_bytes(f"\ufeff% local unused = 1\r\n// a comment\r\n{line}\r\n".encode())
    assert message in command("build", "rmsnorm n=8", "--templates", tmp_path, status=1).stderr
