"""Finds a model by a repository name, a file name, a tag, or a family and a parameter count."""

import re
from collections.abc import Sequence

from estimator.catalog.match import LONGEST_NAME, Match, ambiguous, nearest_names
from estimator.catalog.ollama_tags import model_of_tag
from estimator.model import Model
from estimator.vocabulary.quants import QUANT_NAME
from estimator.vocabulary.words import MODEL_EXTENSION

Words = tuple[str, ...]

WORD = re.compile(r"[^\W\d_]+|\d+")
# The weight format, and whatever follows it.
FORMAT = re.compile(
    rf"(?<![a-z0-9])(?:i1[-_.])?(?:{QUANT_NAME}|(?:\d-?bits|bnb|exl\d|ggmlv\d)(?![a-z0-9])).*",
    re.IGNORECASE,
)
RELEASE_DATE = re.compile(r"[-_ ](?:2[3-9][01]\d|[01]\d[0-3]\d)(?![a-z0-9])")
SIZE_CLASS = re.compile(
    r"(?<![a-z0-9.])(?:\d+x)?(?:\d+(?:\.\d+)?|\?)[bm](?:[.-]a\d+(?:\.\d+)?b)?(?![a-z0-9])"
)
ACTIVE_SIZE = re.compile(r"(?<=\db)-a\d+(?:\.\d+)?[bm]\b")
ENDING_SIZE = re.compile(r"[-: ](\d+(?:\.\d+)?)b(?:-a\d+b)?$")
# fmt: off
# Makers and export settings: none makes it another model.
PACKAGING_WORDS = frozenset({
    "meta", "mistralai", "google", "microsoft", "openai", "ai", "huggingfacetb", "unsloth", "ggml", "org",
    "hf", "gguf", "mlx", "model", "latest", "mostly", "imat", "imatrix", "mtp", "dwq", "nvidia", "ibm", "bartowski",
    "xnn", "xnnpack", "qnn", "coreml", "mps", "vulkan", "kv", "sdpa", "hybrid", "et",
})
# Each makes it another model of the same shape.
TUNING_WORDS = frozenset({
    "instruct", "chat", "it", "pt", "base", "text", "coder", "thinking", "abliterated", "uncensored", "qat", "lora",
    "qlora", "spinquant", "think", "reasoning", "terminus", "exp", "preview", "heretic", "speciale",
})
HARMLESS_WORDS = PACKAGING_WORDS | TUNING_WORDS
# In a fine-tune's name, these say that it has another shape than its base.
RESHAPING_WORDS = frozenset({
    "mmproj", "draft", "eagle", "dflash", "medusa", "speculator", "assistant", "reap", "pruned", "moe", "tiny",
    "random", "asr", "tts", "mamba", "diffusion",
})
# fmt: on
HARMLESS_ENDING = re.compile(r"(?:v [1-9](?: \d+)?|v 0 \d+|(?:4|128) k|plus|)")

# Families that the roofline has no operators for, by llama.cpp's and Hugging Face's names.
UNMODELLED = (
    (re.compile(r"mamba|rwkv|jamba|zamba|plamo2"), "a state-space or recurrent model"),
    (re.compile(r"deepseek.?v4"), "a model with compressed attention"),
    (re.compile(r"whisper|voxtral|parakeet|wav2vec|wavtokenizer|moonshine"), "a speech model"),
    (re.compile(r"bert|\bbge\b|(?<![a-z])t5(?![0-9])|\bclip\b"), "an encoder"),
    (re.compile(r"llada|\bdream\b"), "a diffusion model"),
)

PRINTED_ROUNDING_B = 0.0051  # llama.cpp prints billions to two decimals
EXACT_SHARE = 0.0005
NAMED_SHARE = 0.05
DRAFT_LAYER_SHARE = 0.025
VOCABULARY_SHARE = 0.03  # by which models of one shape may differ and still run alike


def unmodelled_reason(name: str) -> str | None:
    for pattern, kind in UNMODELLED:
        if pattern.search(name.lower()):
            return f"{name!r} is {kind}. The roofline has no operators for that, so it gives no figure."
    return None


def stem(name: str) -> str:
    """Gives the name without folder, owner, extension and weight format."""
    last = re.split(r"[/\\]", name.strip()[-LONGEST_NAME:].rstrip("/\\"))[-1]
    return FORMAT.sub("", MODEL_EXTENSION.sub("", last))


def _bare(name: str) -> str:
    return RELEASE_DATE.sub("", stem(name.lower()))


def _words(text: str) -> Words:
    words = [word for word in WORD.findall(text) if word not in HARMLESS_WORDS]
    # File names often open with the owner, as in Qwen_Qwen3-8B.
    return tuple(words[1:] if len(words) > 1 and words[0] == words[1] else words)


class ModelIndex:
    def __init__(self, *tiers: Sequence[Model]) -> None:
        """A name in a later tier hides the same name in an earlier one."""
        self._by_name = {model.name.lower(): model for tier in tiers for model in tier}
        self._by_words: dict[Words, list[Model]] = {}
        self._by_family: dict[str, list[Model]] = {}
        self._by_size: dict[str, list[tuple[Words, Model]]] = {}
        for tier in tiers:
            named: dict[Words, list[Model]] = {}
            for model in tier:
                names = {_bare(name) for name in (model.name, *model.aliases)}
                names |= {ACTIVE_SIZE.sub("", bare) for bare in names}
                for words in set(map(_words, names)) - {()}:
                    named.setdefault(words, []).append(model)
                for bare in names:
                    if (size := SIZE_CLASS.search(bare)) and size.start():
                        self._by_size.setdefault(size[0], []).append((_words(bare[: size.start()]), model))
                series = _words(SIZE_CLASS.split(model.name.lower())[0])
                for family in {" ".join(series), " ".join(_words(model.family or ""))} - {""}:
                    self._by_family.setdefault(family, []).append(model)
            self._by_words |= named
        self._owners = {(model.hf_id or "").lower().partition("/")[0] for tier in tiers for model in tier} - {
            ""
        }
        self._longest = max(map(len, self._by_words), default=0)
        self.first_words = frozenset(words[0] for words in self._by_words)
        self.words = HARMLESS_WORDS.union(*self._by_words)
        self._names_by_key = {"".join(words): models[0].name for words, models in self._by_words.items()}

    def find(self, name: str, params_b: float | None, may_be_tag: bool) -> Match[Model]:
        if model := self._by_name.get(name.strip().lower()):
            return _settle(name, [model], params_b)
        tagged = self._by_name.get((model_of_tag(name.strip()) or "").lower())
        if may_be_tag and tagged and (params_b is None or _has_exactly(tagged, params_b)):
            return Match(tagged)
        bare = self._without_owner(_bare(name))
        words = _words(bare)
        models, other_words = self._contained(words)
        if models and not other_words:
            return _settle(name, models, params_b)
        if sized := self._with_its_size(bare):
            return _settle(name, sized, params_b)

        # A family alone, or a name with no size in it, needs the exact parameter count to vouch for it.
        family = " ".join(_words(SIZE_CLASS.sub(" ", bare))).replace(" v ", " ")
        relatives = self._by_family.get(family, [])
        if params_b is not None:
            counted = [model for model in models or relatives if _has_exactly(model, params_b)]
            # A file can hold a little more than the model, such as a layer that drafts tokens.
            counted = counted or [
                model
                for model in _of_size(relatives, bare)
                if 0 < params_b / (model.parameters / 1e9) - 1 <= DRAFT_LAYER_SHARE
            ]
            if counted:
                return _settle(name, counted, params_b)
        elif SIZE_CLASS.search(bare):
            relatives = _of_size(relatives, bare)
        if relatives and params_b is None:
            is_settled = SIZE_CLASS.search(bare) or len(relatives) == 1
            return _settle(name, relatives, None) if is_settled else ambiguous(name, relatives)

        if reason := unmodelled_reason(name[-LONGEST_NAME:]):
            return Match(reason=reason)
        if bases := self._bases(bare):
            return _settle(name, bases, params_b)
        counted_as = f" with {params_b:g} B parameters" if params_b else ""
        return Match(
            reason=f"The catalog has no model named {name!r}{counted_as}.",
            suggest=lambda: (
                tuple(model.name for model in models) or nearest_names("".join(words), self._names_by_key)
            ),
        )

    def has(self, name: str) -> bool:
        """Says whether it is a model's whole name, and not only its family's."""
        return _words(_bare(name)) in self._by_words

    def _without_owner(self, bare: str) -> str:
        """Drops the owner, as in zai-org_GLM-4.7."""
        owner, _, rest = bare.partition("_")
        return rest if owner in self._owners and rest[:1].isalpha() else bare

    def _with_its_size(self, bare: str) -> list[Model]:
        """A name that needs no size, with the right one after it, as in deepseek-v3.1:671b."""
        if not (size := ENDING_SIZE.search(bare)):
            return []
        models = self._by_words.get(_words(bare[: size.start()]), [])
        return [model for model in models if _has_about(model, float(size[1]))]

    def _bases(self, bare: str) -> list[Model]:
        """Finds the bases of a fine-tune, whose name has its base's series and size, as in Hermes-3-Llama-3.1-8B."""
        sizes = list(SIZE_CLASS.finditer(bare))
        if len(sizes) != 1 or RESHAPING_WORDS.intersection(WORD.findall(bare)):
            return []
        before = _words(bare[: sizes[0].start()])
        found: dict[int, list[Model]] = {}
        for series, model in self._by_size.get(sizes[0][0], []):
            for start in range(len(before)):
                rest = before[start + len(series) :]
                # Further words may follow only a series with a version, and a digit would continue that.
                is_whole = not rest or ("".join(series[-1:]).isdigit() and not rest[0].isdigit())
                if series and before[start : start + len(series)] == series and is_whole:
                    found.setdefault(len(series), []).append(model)
        return found[max(found)] if found else []

    def _contained(self, words: Words) -> tuple[list[Model], bool]:
        """The models with the longest name inside these words, and whether other words are left over."""
        starts = [start for start, word in enumerate(words) if word in self.first_words]
        for length in range(min(self._longest, len(words)), 0, -1):
            for start in starts:
                if start + length <= len(words) and (
                    models := self._by_words.get(words[start : start + length])
                ):
                    ending = " ".join(words[start + length :])
                    return models, start > 0 or not HARMLESS_ENDING.fullmatch(ending)
        return [], True


def _of_size(models: list[Model], bare: str) -> list[Model]:
    return [
        model
        for model in models
        if SIZE_CLASS.findall(model.name.lower())[:1] == SIZE_CLASS.findall(bare)[:1]
    ]


def _settle(name: str, models: list[Model], params_b: float | None) -> Match[Model]:
    if params_b is not None:
        agreeing = [model for model in models if _has_exactly(model, params_b)]
        agreeing = agreeing or [model for model in models if _has_about(model, params_b)]
        if not agreeing:
            size_b = models[0].parameters / 1e9
            return Match(
                reason=f"{name!r} reads as {models[0].name}, which has {size_b:.2f} B parameters, "
                f"but this model has {params_b:g} B."
            )
        models = agreeing
    counts = [model.counted_parameters for model in models]
    if len({_shape(model) for model in models}) > 1 or max(counts) > min(counts) * (1 + VOCABULARY_SHARE):
        return ambiguous(name, models)
    # One shape under several names. The catalog lists a series' newest last.
    namesakes = [model for model in models if _words(model.name.lower())[:1] == _words(_bare(name))[:1]]
    return Match((namesakes or models)[-1])


def _stored_counts_b(model: Model) -> tuple[float, float]:
    """A file may store a tied embedding twice."""
    copy = model.embedding_weights if model.tied_embeddings else 0
    return model.parameters / 1e9, (model.parameters + copy) / 1e9


def _has_exactly(model: Model, params_b: float) -> bool:
    slack_b = max(PRINTED_ROUNDING_B if params_b >= 1 else 0, EXACT_SHARE * params_b)
    return any(abs(count_b - params_b) <= slack_b for count_b in _stored_counts_b(model))


def _has_about(model: Model, params_b: float) -> bool:
    least_b, most_b = _stored_counts_b(model)
    return least_b * (1 - NAMED_SHARE) <= params_b <= most_b * (1 + NAMED_SHARE)


def _shape(model: Model) -> tuple[int, ...]:
    return model.layers, model.hidden, model.heads, model.kv_heads, model.head_dim
