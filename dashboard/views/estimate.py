"""The Estimate page: three questions that need no log."""

import streamlit as st

from dashboard.reports.document import Link
from dashboard.views import links, plan, sharing, speed_estimate

QUESTIONS = {"speed": "How fast?", "devices": "Which device?", "models": "Which model?"}


def show() -> None:
    top = st.container()
    question = _question()
    document = speed_estimate.answer() if question == "speed" else plan.answer(question == "devices")
    with top:
        sharing.header("Estimate", (lambda: document) if document else None)


def _question() -> str:
    linked = st.query_params.get("find", "")
    question = linked if linked in QUESTIONS else "speed"
    chosen = st.segmented_control(
        "Question",
        QUESTIONS,
        default=question,
        format_func=QUESTIONS.__getitem__,
        key=f"question:{question}",
        required=True,
        label_visibility="collapsed",
    )
    if chosen != question:
        kept = {name: st.query_params.get_all(name) for name in ("model", "device")}
        links.go_to(Link("", "estimate", {"find": chosen, **kept}))
    return question
