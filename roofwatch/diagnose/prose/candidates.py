"""The models and weight formats that a run's text offers, each with its score.

Claims that agree back each other up, and a vague one, as M3 or Q4, backs the exact one that the text gives elsewhere.
"""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from estimator import Model
from estimator.catalog.model_names import SIZE_CLASS
from estimator.catalog.ollama_tags import is_tag, model_of_tag
from estimator.runtime import LLAMA_CPP, find_runtime
from estimator.vocabulary.quants import UNQUANTISED, quant_in_name, quant_key
from ingest.patterns import lazy_pattern
from ingest.setups import Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.prose.scope import NEAR_TIE, POINTED, Scope, Scored

OWN_LINE = 0  # stands for a typed speed's own words
BACKING, MOST_BACKING = 0.5, 1.0  # for each further line that agrees, and for all
OWN_SHARE = 0.4  # of two exact names that one vague name backs, how far their own scores tell them apart
VAGUE = -NEAR_TIE  # a family, a size alone, or a model that the catalog lacks
WITH_ITS_FORMAT = 0.01  # a file's name or a tag is the spelling to keep

_WIDTH_ALONE = lazy_pattern(r"^(?:bnb-)?([2-8])[- ]?bit$", re.IGNORECASE)
_NUMBER_TYPE = lazy_pattern(r"int[48]|w[48]a[0-9]+|[0-9.]+bpw", re.IGNORECASE)


@dataclass(frozen=True)
class Candidate:
    name: str
    words: str
    score: float
    stands_for: frozenset[Hashable]
    lines: frozenset[int]  # that name it
    count: int | None = None

    @property
    def is_exact(self) -> bool:
        return any(map(str.isdigit, self.name))


def candidate_of(one: Scored, stands_for: Iterable[Hashable], name: str | None = None) -> Candidate:
    count = one.claim.value if isinstance(one.claim.value, int) else None
    line = frozenset([OWN_LINE if one.place.role == "own words" else one.place.line])
    return Candidate(name or one.claim.name, one.claim.words, one.score, frozenset(stands_for), line, count)


def pooled(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Gives one for each thing that is named, the strongest first."""
    ranked = sorted(candidates, key=lambda one: -one.score)
    exact = [one for one in ranked if not any(other.stands_for < one.stands_for for other in ranked)]
    by_thing: dict[frozenset[Hashable], Candidate] = {}
    for one in exact:
        if one.stands_for in by_thing:
            continue
        agreeing = [other for other in ranked if one.stands_for <= other.stands_for]
        strongest, lines = agreeing[0], frozenset(line for other in agreeing for line in other.lines)
        rival = next(other for other in exact if other.stands_for <= strongest.stands_for)
        score = strongest.score - OWN_SHARE * max(rival.score - one.score, 0)
        counts = [
            other.count for other in agreeing if other.count and other.score >= one.score - 2 * NEAR_TIE
        ]
        count = (strongest.count if strongest.score >= POINTED else None) or max(counts, default=None)
        backing = min(MOST_BACKING, BACKING * (len(lines) - 1))
        by_thing[one.stands_for] = replace(one, score=score + backing, lines=lines, count=count)
    return sorted(by_thing.values(), key=lambda one: -one.score)


def best_of(scored: Sequence[Scored]) -> set[str]:
    return {one.claim.name for one in scored if one.score > scored[0].score - NEAR_TIE}


def model_candidates(scope: Scope, setup: Setup, known: UserCatalog) -> list[Candidate]:
    def find(name: str) -> tuple[Model, ...]:
        return known.find_model(name, params_b=setup.params_b, may_be_tag=False).candidates

    def candidate(one: Scored, name: str) -> Candidate:
        shapes = {(model.layers, model.hidden, model.experts) for model in find(name)}
        is_a_size = one.claim.subject == "size" and one.score < POINTED
        is_vague = is_a_size or not shapes or not any(map(str.isdigit, name))
        score = one.score + VAGUE * is_vague + WITH_ITS_FORMAT * bool(quant_in_name(name) or is_tag(name))
        return candidate_of(one._replace(score=score), shapes or [name.lower()], name)

    named = {one.claim.name: find(one.claim.name) for one in scope.scored("model")}
    bases = {
        (one.place.line, size)
        for one in scope.scored("model")
        if named[one.claim.name] and one.claim.stance != "foreign"
        for size in SIZE_CLASS.findall(one.claim.name.lower())
    }

    def is_explained(one: Scored) -> bool:
        """A fine-tune's name says less than the log's own size, or than its base beside it."""
        sizes = SIZE_CLASS.findall(one.claim.name.lower())
        return bool(setup.params_b) or any((one.place.line, size) in bases for size in sizes)

    claims = (one for one in scope.scored("model") if named[one.claim.name] or not is_explained(one))
    candidates = [candidate(one, one.claim.name) for one in claims]
    for size in (one for one in scope.scored("size") if one.claim.stance != "foreign"):
        joined = [
            models[0] for name in _with_series(size.claim.name, named) if len(models := find(name)) == 1
        ]
        is_said = setup.params_b or any(size.claim.name.lower() in name.lower() for name in named)
        if joined or (not is_said and (size.score >= POINTED or not any(named.values()))):
            candidates.append(candidate(size, joined[0].name if joined else size.claim.name))
    return [
        tag for one in pooled(candidates) for tag in (_as_tag(one) if setup.runtime == "ollama" else [one])
    ]


def _with_series(size: str, named: Mapping[str, Sequence[Model]]) -> Iterator[str]:
    """The series may stand apart from its size, as in "the 13B of Llama 2", or "an 8B" after Llama-3-70B."""
    for name, models in named.items():
        if models:
            series = name if models[1:] else SIZE_CLASS.split(models[0].name.lower())[0]
            yield f"{series.rstrip('- ')} {size}"


def _as_tag(model: Candidate) -> list[Candidate]:
    """To Ollama, a family's name is its default size. So may a model's be, as its DeepSeek R1 is an 8B."""
    name = "-".join(model.name.lower().split())
    if is_tag(model.name) or not model_of_tag(name):
        return [model]
    tag = replace(model, name=f"{name}:latest")
    return [tag] if len(model.stands_for) > 1 else [model, replace(tag, score=model.score - 2 * NEAR_TIE)]


def quant_candidates(scope: Scope, setup: Setup) -> list[Candidate]:
    claims = [
        one
        for one in scope.scored("quant")
        if one.claim.stance != "old" or one.place.role not in ("sentence", "title")
    ]
    # Beside a format's name, as in GPTQ-Int4, or about llama.cpp, such a width names nothing.
    formats = [one for one in claims if not _NUMBER_TYPE.fullmatch(one.claim.name)]
    claims = formats if formats or find_runtime(setup.runtime).runs_ggml else claims
    # In x-bf16-Q4_K_M the float format is what the file was made from.
    quantised = {
        one.place for one in claims if one.claim.name not in UNQUANTISED and one.place.role != "own words"
    }
    claims = [one for one in claims if one.claim.name not in UNQUANTISED or one.place not in quantised]
    names = [_as_the_runtime_has_it(one.claim.name, setup.runtime) for one in claims]
    keys = list(map(quant_key, names))
    return pooled(
        [
            candidate_of(one, [other for other in keys if other.startswith(key)], name)
            for one, name, key in zip(claims, names, keys, strict=True)
        ]
    )


def _as_the_runtime_has_it(name: str, runtime: str | None) -> str:
    """People say 4-bit of a GGUF file, and Q4 of an MLX model."""
    if runtime == "mlx":
        return re.sub(r"^Q([2-8])$", r"\1bit", name)
    return _WIDTH_ALONE.sub(r"Q\1", name) if find_runtime(runtime or LLAMA_CPP).runs_ggml else name
