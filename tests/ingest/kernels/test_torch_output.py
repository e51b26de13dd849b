from tests.ingest.kernels.constructed import COMPARE, MEASUREMENT, PROFILE, read, timings


def rows(text):
    return [(k.name, k.profile_row, k.time_ms, k.self_ms, k.calls) for k in read(text).kernels]


def test_a_profile_gives_the_device_time_of_one_call_where_there_is_one():
    assert rows(PROFILE) == [
        ("aten::linear", "device operator", 500, 0, 4),
        ("aten::mm", "device operator", 500, 2000, 4),
        ("gemm<8, 16>", "device kernel", 500, 2000, 4),
        ("cudaMalloc", "host operator", 0.2, 0.4, 2),
    ]


def test_rows_read_the_same_without_their_heads_or_as_comments():
    lines = PROFILE.splitlines(keepends=True)
    assert rows("".join(lines[3:])) == rows(PROFILE)
    assert rows("".join(f"# {line}" for line in lines)) == rows(PROFILE)


def test_two_tables_are_two_profiles():
    assert [kernel.profile_line for kernel in read(PROFILE * 2).kernels] == [2] * 4 + [11] * 4


def test_shapes_memory_flops_and_stacks():
    (kernel,) = read(
        "Name  Self CPU  CPU total  CPU time avg  CPU Mem  Self CPU Mem  # of Calls  Input Shapes  "
        "Source Location  Total MFLOPs\n"
        "aten::mm  4.000ms  4.000ms  2.000ms  1.50 Mb  -8 b  2  [[8, 16], [16, 4]]  3.000  /home/me/net.py(9): f\n"
        f"{' ' * 80}/home/me/net.py(20): g\n"
    ).kernels
    assert (kernel.time_ms, kernel.params, kernel.flops) == (2, {"shapes": "[[8, 16], [16, 4]]"}, 1.5e6)
    ((line, start, end),) = kernel.sources
    assert line.text[start:end].endswith("3.000")


def test_a_cut_row_gives_a_warning():
    log = read(PROFILE[: PROFILE.index("147.500us")])
    assert (len(log.kernels), [warning.line for warning in log.warnings]) == (1, [5])


def test_compare_is_read_row_by_row_in_the_unit_of_its_footer():
    assert timings(COMPARE) == [
        ("gelu", "eager", {"shape": "[8, 64]", "threads": 1}, 0.0055),
        ("gelu", "fused", {"shape": "[8, 64]", "threads": 1}, 0.0025),
        ("gelu", "eager", {"shape": "[8, 128]", "threads": 1}, 0.009),
    ]
    assert read(COMPARE).kernels[2].iqr_ms == 0.00225


def test_compare_without_its_footer_needs_a_unit():
    cut = COMPARE.partition("Times")[0]
    assert not read(cut).kernels
    assert "give the time unit" in read(cut).warnings[0].message
    assert timings(cut, "us") == timings(COMPARE)


def test_a_measurement_is_one_timing():
    assert timings(MEASUREMENT) == [("gelu(x)", None, {"threads": 4}, 0.15025)]
    assert read(MEASUREMENT).kernels[0].iqr_ms == 0.002
