"""The script that Streamlit runs for every visit: the list of pages."""

from dashboard.views.frame import Entry, run_pages

run_pages(
    {
        "": [Entry("overview", "Overview", "grid_view")],
        "Check a log": [
            Entry("check", "Check or add", "content_paste_search"),
            Entry("run", "Run", "speed"),
            Entry("logs", "Logs", "description"),
        ],
        "Watch a lab": [
            Entry("history", "History", "timeline"),
            Entry("compare", "Compare", "compare_arrows"),
        ],
        "Tune": [
            Entry("sweeps", "Best settings", "tune"),
            Entry("serving", "Serving", "stacked_line_chart"),
            Entry("kernels", "Kernels", "memory"),
        ],
        "Plan": [
            Entry("estimate", "Estimate", "calculate"),
            Entry("catalog", "Catalog", "menu_book"),
        ],
    },
    moved={"add": "check", "requests": "serving"},
)
