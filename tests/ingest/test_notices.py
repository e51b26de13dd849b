"""Records that are no measurements."""

import io

import pytest

from ingest import parse
from ingest.parsers.directive import Directive
from ingest.sources import Unpacker
from ingest.store.database import Store, dicts
from ingest.store.logs import take_in
from ingest.store.texts import source_lines
from tests.logs import timings

TELLING = "# roofwatch: hot\n"


@pytest.fixture(autouse=True)
def a_parser_of_notices(monkeypatch):
    def read(self, line):
        self.reading.emit_notice("hot", line.excerpt(13), {"celsius": 91}, last_line=9)

    monkeypatch.setattr(Directive, "read", read)


def take(store, text):
    return take_in(store, Unpacker().sources("test.log", io.BytesIO(text.encode())))


def test_a_notice_is_stored_with_its_span_and_can_be_quoted():
    store = Store(None)
    take(store, TELLING + timings())
    with store.reading() as cursor:
        (notice,) = dicts(cursor, 'SELECT id, cause, "values", first_line, last_line FROM log_notices')
    assert list(notice.values())[1:] == ["hot", '{"celsius": 91}', 1, 9]
    assert source_lines(store, [notice["id"]])[notice["id"]][0].text == "hot"
    assert [one.cause for one in parse(io.BytesIO(TELLING.encode())).notices] == ["hot"]


def test_notices_alone_are_no_measurement_and_are_not_stored():
    intake = take(Store(None), TELLING)
    assert (intake.log_ids, intake.is_unusable) == ([], True)
    assert [skipped.cause for skipped in intake.skipped] == ["no measurement"]
