"""The Estimate page: four questions that need no log."""

import streamlit as st

from dashboard.views import links, plan, sharing, speed_estimate

QUESTIONS = {
    "speed": "How fast?",
    "devices": "Which device?",
    "models": "Which model?",
    "split": "How to run it?",
}


def show() -> None:
    top = st.container()
    question = _question()
    document = speed_estimate.answer() if question == "speed" else plan.answer(question)
    with top:
        sharing.header("Estimate", (lambda: document) if document else None)


def _question() -> str:
    linked = st.query_params.get("find", "")
    question = linked if linked in QUESTIONS else "speed"
    st.session_state.question = question
    st.segmented_control(
        "Question",
        QUESTIONS,
        format_func=QUESTIONS.__getitem__,
        key="question",
        required=True,
        label_visibility="collapsed",
        on_change=lambda: links.set_parameter("find", [st.session_state.question]),
    )
    return question
