"""The address that the Serving page had in 0.1.0, which links and saved views still hold."""

from dashboard.reports.document import Link
from dashboard.views import links


def show() -> None:
    links.go_to(Link("", "serving", links.parameters()))
