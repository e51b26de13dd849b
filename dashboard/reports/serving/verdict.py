"""The verdict on what the Serving page shows, with its other findings."""

from dashboard.analysis.queries.judgement import Judgement
from dashboard.reports.document import Block
from dashboard.reports.runs.findings import like_cards
from dashboard.reports.runs.verdict import guess_blocks, verdict_card
from ingest.store.database import Store


def served_verdict(store: Store, judgement: Judgement) -> list[Block]:
    return [
        verdict_card(store, judgement),
        *guess_blocks(judgement),
        *like_cards(store, judgement.other_cases, with_link=False),
    ]
