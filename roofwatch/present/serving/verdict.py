"""The verdict on what the Serving page shows, with its other findings."""

from ingest.store.database import Store
from roofwatch.lab.queries.judgement import Judgement
from roofwatch.present.document import Block
from roofwatch.present.runs.findings import like_cards
from roofwatch.present.runs.verdict import guess_blocks, verdict_card


def served_verdict(store: Store, judgement: Judgement) -> list[Block]:
    return [
        verdict_card(store, judgement),
        *guess_blocks(judgement),
        *like_cards(store, judgement.other_cases, with_link=False),
    ]
