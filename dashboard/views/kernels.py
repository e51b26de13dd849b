"""Kernel benchmarks and profiles, one at a time."""

from collections.abc import Iterable

import streamlit as st

from dashboard.views import links, state
from dashboard.views.blocks import draw
from dashboard.views.corrections import ask_what_is_missing, offer_to_correct
from dashboard.views.filters import filters
from dashboard.views.sharing import header
from dashboard.views.welcome import offer_a_start
from ingest.records.base import log_id_of
from ingest.records.kinds import KERNELS
from roofwatch.diagnose.kernels.benchmarks import Benchmark
from roofwatch.diagnose.kernels.judgement import judge_kernels
from roofwatch.diagnose.kernels.outline import KernelSubject, Outline, baselines, outline_of, sweeps_by_axis
from roofwatch.diagnose.kernels.profiles import Profile
from roofwatch.lab.view import StoredMeasurements
from roofwatch.present.kernels import benchmarks as kernels

TITLE = "Kernels"
NOTHING_HERE = (
    "No kernel timings in this view. Add the output of pytest-benchmark, torch.profiler, "
    "torch.utils.benchmark, Triton or a script of your own."
)


def show() -> None:
    top = st.container()
    workspace = state.workspace()
    selection = filters(("log", "device", "label", "commit"), tables=["kernels"])
    linked_ids = tuple(filter(None, map(st.query_params.get, ("kernel", "beside"))))
    measured = StoredMeasurements(workspace, selection)
    outline = outline_of(judge_kernels(measured, newest_only=True, with_logs=set(map(log_id_of, linked_ids))))
    titles = outline.titles(st.query_params.get("kernel"))
    pickers = st.container(horizontal=True)
    with pickers:
        kernel_id = links.choice("Benchmark or profile", "kernel", titles) if titles else None
    if kernel_id is None:
        with top:
            header(TITLE)
        if not titles:
            offer_a_start(NOTHING_HERE)
        return
    subject = outline.holding[kernel_id]
    with pickers:
        other = _beside(outline, subject)
    draw(kernels.older_logs_note(outline))
    above = st.container()
    with st.container(horizontal=True):
        focus = _focus(subject, other, kernel_id)
    alarms, notes = kernels.finding_blocks(measured, outline, focus.subject)
    with above:
        draw([*alarms, *kernels.findings_elsewhere(outline, subject)])
    draw([*kernels.figure_blocks(measured, focus), *notes, *kernels.unjudged_of(focus.subject)])
    log_ids = list(dict.fromkeys(timing.log_id for timing in subject.timings))
    ask_what_is_missing(log_ids, table=KERNELS.name)
    offer_to_correct("Correct what ran, or exclude it", log_ids)
    with top:
        header(TITLE, lambda: kernels.focus_document(measured, outline, focus))


def _focus(subject: KernelSubject, other: KernelSubject | None, kernel_id: str) -> kernels.Focus:
    if isinstance(subject, Profile):
        return kernels.Focus(subject, other=other if isinstance(other, Profile) else None)
    benchmark = subject.beside(other) if isinstance(other, Benchmark) else subject
    sweep = None
    if by_axis := sweeps_by_axis(benchmark, kernel_id):
        sweeps = by_axis[_one_of("Sweep over", "over", by_axis)]
        sweep = sweeps[_one_of("Held fixed", "fixed", sweeps)]
    return kernels.Focus(benchmark, sweep, _one_of("Baseline", "baseline", baselines(benchmark, sweep)))


def _beside(outline: Outline, subject: KernelSubject) -> KernelSubject | None:
    others = outline.others_like(subject)
    usual = outline.usual_other(subject) if isinstance(subject, Profile) else None
    linked = st.query_params.get("beside")
    if linked in outline.holding and linked not in others:
        links.set_parameter("beside", [])
    if not others:
        return None
    chosen = links.choice(
        "Compare with", "beside", others, default=usual.first.id if usual else None, optional=not usual
    )
    return outline.holding.get(chosen or "")


def _one_of(label: str, parameter: str, options: Iterable[str]) -> str:
    titles = {option: option for option in options}
    # What was chosen for another benchmark means nothing in this one.
    if st.query_params.get(parameter) not in titles:
        links.set_parameter(parameter, [])
    return (len(titles) > 1 and links.choice(label, parameter, titles)) or next(iter(titles))
