"""A back end or runtime that is not known gets a wide range, so a slip of the pen could hide a slow run."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from estimator.runtime import find_runtime, runtimes
from estimator.vocabulary.backends import ENGINES, spell_backend
from roofwatch.diagnose.findings import Unjudged
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.wording import FIELD_TITLES

LEAST_LIKENESS = 0.75  # of two swapped letters in four


def misspelt_names(identities: Iterable[Identity]) -> list[Unjudged]:
    """Looks only at names that a person typed. One that holds a known name may well be a fork."""
    return list(dict.fromkeys(gap for identity in identities for gap in _misspelt(identity)))


def _misspelt(identity: Identity) -> Iterator[Unjudged]:
    setup = identity.setup
    for field, name, known in (
        ("backend", setup.backend and spell_backend(setup.backend), list(ENGINES)),
        ("runtime", setup.runtime and find_runtime(setup.runtime).name, [one.name for one in runtimes()]),
    ):
        if name and getattr(setup.origins, field) in ("user", "directive"):
            for meant in get_close_matches(name, known, 1, LEAST_LIKENESS):
                if meant not in name:
                    needs = f"No {FIELD_TITLES[field].lower()} is named {name!r}. Is it {meant}?"
                    yield Unjudged(identity.title, "speed against its own range", needs, 1, "suspect")
