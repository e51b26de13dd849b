"""Each stored identity, worked out when it is first asked for."""

import json
from collections.abc import Callable, Mapping
from dataclasses import fields

from ingest.loading import StatedSetup
from ingest.setups import Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.identity.identify import Identity, identify
from roofwatch.diagnose.judging import identify_stated
from roofwatch.lab.cache.fingerprint import Digests

# By `identity_id`: the two parts of its `StatedSetup`, in JSON.
SetupTexts = Mapping[int, tuple[str, str]]


class Identities(dict[int, Identity]):
    def __init__(self, known: UserCatalog, read_texts: Callable[[], SetupTexts]) -> None:
        self.known = known
        self._read_texts = read_texts
        self._texts: dict[int, tuple[str, str]] = {}

    def __missing__(self, identity_id: int) -> Identity:
        if identity_id not in self._texts:
            self._texts |= self._read_texts()
        logged, edits = self._texts[identity_id]
        stated = StatedSetup(Setup.model_validate_json(logged), tuple(map(tuple, json.loads(edits))))
        return self.setdefault(identity_id, identify_stated(stated, self.known))


def identity_digest(identity: Identity, digests: Digests) -> str:
    """It changes if the user's catalog changes in a way that matters to this identity's runs."""
    # Rules also hold the user's names against what the log printed.
    printed = identify(identity.logged, identity.logged, identity.known)
    facts = [field.name for field in fields(Identity) if field.name not in ("known", "gaps")]
    return digests.of(
        [
            [identity.names(), identity.device in identity.known.devices, printed.model, printed.device],
            [getattr(identity, name) for name in facts],
        ]
    )
