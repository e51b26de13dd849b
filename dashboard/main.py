"""The script that Streamlit runs for every visit: the list of pages."""

from dashboard.views.frame import Entry, run_pages

run_pages(
    {
        "Runs": [
            Entry("overview", "Overview", "grid_view"),
            Entry("check", "Check a report", "content_paste_search"),
            Entry("add", "Add logs", "upload_file"),
            Entry("run", "Run", "speed"),
            Entry("serving", "Serving", "stacked_line_chart"),
            Entry("requests", "Requests", "stacked_line_chart", is_listed=False),
            Entry("sweeps", "Best settings", "tune"),
            Entry("kernels", "Kernels", "memory"),
        ],
        "Regressions": [
            Entry("compare", "Compare", "compare_arrows"),
            Entry("history", "History", "timeline"),
        ],
        "Reference": [
            Entry("estimate", "Estimate", "calculate"),
            Entry("plan", "Plan", "dns"),
            Entry("catalog", "Catalog", "menu_book"),
            Entry("logs", "Logs", "description"),
        ],
    }
)
