"""Says whether a name or a figure in a sentence is the writer's own."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Literal

from ingest.patterns import lazy_pattern
from ingest.prose.lexicon import Term, lexicon

Span = tuple[int, int]
# `claimed` has a word such as "my" before it, and `old` one such as "my old".
# `former` was the writer's, and `foreign` never was.
Stance = Literal["claimed", "plain", "old", "former", "foreign"]

OWN = ("own", "has")
MOST_FILLERS = 5
CLAIM_REACH = 8  # words between "I" and the figure that it claims
CLAUSE_ENDS = frozenset(",;:、()—–")
AND = ("and", "und", "et", "y", "и")
LIST_WORDS = frozenset({"or", "nor", "/", "oder", "ou", "或"})

_RATE_AND_COMMA = lazy_pattern(r"(?i)\d ?(?:t/s|tok|tps)[^,\d]{0,20}, (?![~\d]|and |or )")
_SENTENCE_END = lazy_pattern(r"(?<!\bvs)(?<!\be\.g)(?<!approx)(?<!\bca)(?<!\.)[.!?;](?= |$)|。")


def sentences_in(text: str) -> Iterator[Span]:
    start = 0
    for stop in _SENTENCE_END.finditer(text):
        yield start, stop.end()
        start = stop.end()
    if text[start:].strip():
        yield start, len(text)


@lru_cache(maxsize=256)
def _terms(text: str) -> list[tuple[Span, list[Term]]]:
    terms = lexicon("stance").terms(text)
    return [(span, [one for one in terms if span[0] <= one.start < span[1]]) for span in sentences_in(text)]


def _around(text: str, span: Span) -> tuple[list[Term], list[Term]]:
    """Gives the terms of its sentence before it, the nearest first, and those after it."""
    own = next((terms for (_, end), terms in _terms(text) if span[0] < end), [])
    return [one for one in own[::-1] if one.end <= span[0]], [one for one in own if one.start >= span[1]]


def _is_filler(term: Term) -> bool:
    return term.meaning in ("filler", "mine", "old") or term.text in "~≈"


def _next_to(terms: Sequence[Term], skipping: str = "") -> list[Term]:
    """Gives them from the first that is no filler."""
    for index, term in enumerate(terms[: MOST_FILLERS + 1]):
        if not (_is_filler(term) or term.text in skipping):
            return list(terms[index:])
    return []


def _ends_its_clause(terms: Sequence[Term]) -> bool:
    """Says whether the first of them is about what stands before it, as in "the 4090 my friend has"."""
    rest = [one for one in terms[1:4] if not _is_filler(one)]
    return not any(one.text.isdigit() for one in rest) and (
        len(terms) <= 3 or any(not one.text.isalnum() or one.meaning in OWN for one in rest[:3])
    )


def stance_of_name(text: str, span: Span, earlier: Sequence[tuple[Span, Stance]] = ()) -> Stance:
    """`earlier` are the like names before it, as one word may deny or claim a list of them."""
    before, after = _around(text, span)
    between = {
        one.text for one in before if earlier and one.start >= earlier[-1][0][1] and not _is_filler(one)
    }
    if between and between <= LIST_WORDS and earlier[-1][1] in ("former", "foreign"):
        return earlier[-1][1]
    if (cue := _meaning(_next_to(before, ":"))) == "former":
        return "former"
    if cue in ("unused", "example", "negated") and not _is_answer(before):
        return "foreign"
    # What a device comes with, such as the official cooler, does not say whose it is.
    following = _next_to(
        [one for one in takewhile(lambda one: one.text != "with", after) if one.text != "i"], ",("
    )
    if _meaning(following) == "gone" or (
        _meaning(following) in ("former", "unused", "others") and _ends_its_clause(following)
    ):
        return "foreign"
    near = [one.meaning for one in before[:3] if one.text not in ("a", "an", "the")][:2]
    if "mine" in near and "others" not in near:
        return "old" if "old" in near else "claimed"
    if between and between <= {*AND, "+", "&"} and earlier[-1][1] == "claimed":
        return "claimed"
    is_own_clause = True
    for index, term in enumerate(before):
        if _is_borrowed(before, index):
            return "plain"
        is_spent = any(term.end <= end and "," in text[end : span[0]] for (_, end), _ in earlier)
        if term.text == "used to" and is_own_clause:
            return "former"
        if (term.meaning == "others" and not is_spent) or (term.meaning == "not_now" and is_own_clause):
            return "foreign"
        if _turns_back(before, index):
            return "claimed" if term.meaning == "has" and index <= CLAIM_REACH and is_own_clause else "plain"
        is_own_clause &= term.text not in (*CLAUSE_ENDS, *AND) or (
            term.text in ",:" and _meaning(before[index + 1 :]) == "has"
        )
    return "old" if "old" in near else "plain"


def _is_borrowed(before: Sequence[Term], index: int) -> bool:
    """In "followed the README on a Pixel 8" and "I borrowed a friend's 4090", the writer ran it."""
    earlier = [one.meaning for one in before[index + 1 : index + MOST_FILLERS]]
    return before[index].meaning == "others" and before[index].text != "your" and "borrowed" in earlier


def _turns_back(before: Sequence[Term], index: int) -> bool:
    """In "if I get" and "a guy I follow", the writer is not yet speaking of their own."""
    term, earlier = before[index], before[index + 1 :]
    if term.meaning == "mine":
        return not earlier or earlier[0].text in (*CLAUSE_ENDS, *AND)
    is_a_person = term.text.split()[0] in ("i", "we")
    return term.meaning in OWN and not (is_a_person and _meaning(earlier) in ("hope", "others"))


def stance_of_figure(text: str, span: Span) -> Stance:
    """It is foreign if it was hoped for, denied or seen elsewhere."""
    before, after = _around(text, span)
    if _meaning(_next_to(before)) == "negated" and not _is_bound(before):
        return "foreign"
    if _meaning(_next_to(before, ',"“')) == "example":
        return "foreign"
    following = _next_to([one for one in after if one.text not in ("i", "we")], "(")
    if _meaning(following) in ("hope", "others") and _ends_its_clause(following):
        return "foreign"
    is_own_clause = True
    for index, term in enumerate(before):
        if term.text == ", so":  # what follows from a hope is one too
            continue
        # In "instead of the advertised 75 t/s, it gives 9 t/s", the word has had its figure.
        is_spent = _RATE_AND_COMMA.search(text, term.end, span[0])
        if (term.meaning == "others" and not is_spent) or (term.meaning == "hope" and is_own_clause):
            return "foreign"
        if _turns_back(before, index):
            return "claimed" if is_own_clause and index <= CLAIM_REACH else "plain"
        # A label governs what follows its colon.
        is_own_clause &= term.text not in CLAUSE_ENDS or (term.text in ":(" and index <= MOST_FILLERS)
    return "plain"


def is_about_others(text: str) -> bool:
    """Says it of a heading or a label, such as "Expected behavior" or "Published numbers"."""
    meanings = [one.meaning for one in lexicon("stance").terms(text)]
    return _last(meanings, ("hope", "others", *OWN)) in ("hope", "others")


def _last(meanings: Sequence[str | None], among: tuple[str, ...]) -> str | None:
    return next((one for one in meanings[::-1] if one in among), None)


def _meaning(terms: Sequence[Term]) -> str | None:
    return terms[0].meaning if terms else None


def _is_answer(before: Sequence[Term]) -> bool:
    """In "it does not run on my 3090" and "no faster on a 3090", the denial is of the verb."""
    words = [one.text for one in before[:MOST_FILLERS]]
    is_of_a_verb = {"run", "running", "use", "using"} & set(words) and "my" in words
    return bool(is_of_a_verb) and _meaning(_next_to(before)) == "negated"


def _is_bound(before: Sequence[Term]) -> bool:
    """In "it is never faster than 3 t/s" and "I get like 3 t/s", the figure is what was seen."""
    word, *earlier = (one.text for one in _next_to(before))
    denials = {"never", "not", "no", "cant", "can't", "cannot", "doesn't", "won't"}
    return word == "like" or (word == "than" and bool(denials & set(earlier[:MOST_FILLERS])))


def is_introduced(text: str, span: Span) -> bool:
    """Says whether a colon or a word such as "my" leads up to a figure."""
    return any(one.text == ":" or one.meaning in ("mine", "has") for one in _around(text, span)[0])
