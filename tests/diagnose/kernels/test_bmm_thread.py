"""The timings of intel/intel-extension-for-pytorch issue 433 as one thread. The prose around them is invented."""

import io

import pytest

from roofwatch import check
from tests.logs import SAMPLES

COLD, WARM = ((SAMPLES / f"bmm-arc-a770-{name}.txt").read_text().strip() for name in ("cold", "warm"))
FIRST, SECOND = "\n".join(COLD.splitlines()[:2]), "\n".join(COLD.splitlines()[2:])
REPORT = f"""\
torch.bmm is much slower in fp16 than in fp32 on an Arc A770

I time bmm in a loop over the shapes that my model meets while it decodes.
{FIRST}
A shorter loop shows the same.
{SECOND}@maintainer could you have a look at this?
"""
REPLIES = (
    "A kernel is built the first time that each shape is met. Please warm up over all of them.\n",
    "Thanks, that was it.\n\nAfter warm-up over all shapes:\n",
    "### Second run\n",
)


def report_on(text):
    return check(io.BytesIO(text.encode()))


@pytest.mark.parametrize("reply", REPLIES)
def test_the_gap_vanishes_after_the_warm_up(reply):
    report = report_on(f"{REPORT}\n{reply}{WARM}Closing this, as both now take the same time.\n")
    times = [round(kernel.time_ms, 2) for kernel in report.kernels]
    assert times == [146.53, 12086.35, 15.5, 88.47, 1.37, 1.39]
    assert [(finding.rule, finding.severity) for finding in report.findings] == [
        ("lower-precision-slower", "info")
    ]
    assert report.verdict.headline == (
        "bmm: fp16 takes 5.7× to 82× as long as fp32 at first, and 1.01× when timed last, "
        "so the gap vanishes after a warm-up."
    )


def test_the_title_names_the_device():
    assert {kernel.device for kernel in report_on(REPORT).kernels} == {"Intel Arc A770 16GB"}


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(REPORT, id="before the reply"),
        pytest.param(f"{WARM}\n\n{REPORT}", id="the gap comes last"),
        pytest.param(f"{REPORT}\nn=64\n{WARM}\n", id="another size has none"),
    ],
)
def test_a_gap_that_nothing_refutes_is_an_alarm(text):
    assert report_on(text).verdict.status == "slow"


@pytest.mark.parametrize("line", ["bmm fp16 cost : 88.47ms@name", "bmm fp16 cost:88.47ms@name is it a bug?"])
def test_a_time_that_is_joined_to_a_mention_is_kept(line):
    assert [kernel.time_ms for kernel in report_on(f"{line}\n").kernels] == [88.47]
