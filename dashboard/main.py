"""The script that Streamlit runs for every visit: the list of pages."""

from dashboard.views.frame import PageEntry, run_pages

run_pages(
    {
        "": [PageEntry("overview", "Overview", "grid_view")],
        "Check a log": [
            PageEntry("check", "Check or add", "content_paste_search"),
            PageEntry("run", "Run", "speed"),
            PageEntry("logs", "Logs", "description"),
        ],
        "Watch a lab": [
            PageEntry("history", "History", "timeline"),
            PageEntry("compare", "Compare", "compare_arrows"),
        ],
        "Tune": [
            PageEntry("sweeps", "Best settings", "tune"),
            PageEntry("serving", "Serving", "stacked_line_chart"),
            PageEntry("kernels", "Kernels", "memory"),
        ],
        "Plan": [
            PageEntry("estimate", "Estimate", "calculate"),
            PageEntry("catalog", "Catalog", "menu_book"),
        ],
    },
)
