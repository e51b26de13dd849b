"""The answer about one sweep or one server's log, with its other findings."""

from dashboard.analysis.queries.judgement import judgement_of_served
from dashboard.analysis.serving.served import Served
from dashboard.reports.document import Block
from dashboard.reports.runs.findings import like_cards
from dashboard.reports.runs.verdict import guess_blocks, verdict_card
from ingest.store.database import Store


def served_verdict(store: Store, served: Served) -> list[Block]:
    judgement = judgement_of_served(served)
    others = [cases for cases in judgement.like_cases if cases is not judgement.alarm]
    return [
        verdict_card(store, judgement, with_link=False),
        *guess_blocks(judgement),
        *like_cards(store, others, with_link=False),
    ]
