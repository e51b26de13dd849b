"""What an architecture's code settles and its files leave unsaid. The data is catalog/families.toml."""

import re
import tomllib
from functools import cache

from estimator.catalog.tables import FOLDER
from estimator.layers import Mixer
from estimator.record import Validated


class Family(Validated):
    name: str | None = None
    names: tuple[str, ...] = ()
    unmodelled: str = ""  # what it has that there are no operators for
    left_out: str = ""  # small parts that are not counted

    tied_embeddings: bool = False  # where a config.json does not say
    gated_mlp: bool = True
    shared_experts: int = 0
    mlp_beside_experts: bool = False
    native_expert_bits: float | None = None

    window: int = 0
    window_period: int = 0  # the last of each run of this many layers sees the whole context
    window_off_in_llama_cpp: bool = False
    output_gate: bool = False
    may_use_keys_as_values: bool = False
    shared_cache_from: int = 0  # the first layer that reads an earlier one's cache
    layer_embedding: int = 0

    mixer: Mixer | None = None
    attention_period: int = 0  # the last of so many layers has attention, and the others the mixer
    mixer_beside_attention: bool = False
    one_kind_a_layer: bool = False  # a layer is a mixer, attention or an MLP, never two of them


def family_named(name: str | None) -> Family:
    """One that is not listed is a plain transformer."""
    key = _key(name or "")
    return _families().get(key) or Family(name=key or None)


def _key(name: str) -> str:
    return re.sub(r"[-_.]", "", name.lower().removesuffix("_text"))


@cache
def _families() -> dict[str, Family]:
    listed = tomllib.loads((FOLDER / "families.toml").read_text(encoding="utf-8"))
    families = [Family(name=name, **traits) for name, traits in listed.items()]
    return {_key(name): family for family in families for name in (family.name or "", *family.names)}
