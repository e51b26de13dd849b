"""Every setting that tells runs apart. Labels, sweeps, flags, form fields and table columns follow from this file."""

from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from pydantic import BaseModel

SettingValue = int | str

SWITCHES = dict.fromkeys(("1", "1.0", "true", "yes", "y", "on", "enabled"), True)
SWITCHES |= dict.fromkeys(("0", "0.0", "false", "no", "n", "off", "disabled"), False)


@dataclass(frozen=True)
class Setting:
    title: str  # as it stands in a sentence
    short: str  # in a run's label, as in `ub=512`; llama.cpp's flag where it has one
    # Only one that the estimator uses has this. It then gets a flag of `estimate` and a field on that page.
    help: str = ""
    phrase: str = ""  # with its value, where the title and then the value would read badly
    when_omitted: SettingValue | None = (
        None  # what a log means by leaving it out, unless it then does not know
    )
    cost: Literal[-1, 0, 1] = 0  # of two equally fast values, 1 prefers the lower and -1 the higher

    def describe(self, value: SettingValue | bool) -> str:
        return (self.phrase or f"{self.title} {{}}").format(spell_setting(value))


class Settings(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """The choices of the person who ran it, each None where it is unknown.

    Stored set-ups go by a hash of this JSON, so a field keeps its name and its place among the others.
    """

    threads: Annotated[int | None, Setting("threads", "t", "CPU threads, as -t.", "{} threads", cost=1)] = (
        None
    )
    prefill_threads: Annotated[
        int | None,
        Setting("prefill threads", "tb", "CPU threads for the prompt, as -tb.", "{} prefill threads", cost=1),
    ] = None
    batch: Annotated[int | None, Setting("batch", "b", cost=1)] = None
    micro_batch: Annotated[
        int | None,
        Setting(
            "micro-batch", "ub", "Tokens of the prompt in one pass, as -ub.", "micro-batch of {:,}", cost=1
        ),
    ] = None
    # Every prefill pass of such a graph computes N tokens.
    graph_tokens: Annotated[
        int | None, Setting("graph tokens", "AR", "N of a Qualcomm AR-N prefill graph.", "AR-{} graph")
    ] = None
    flash_attention: Annotated[
        bool | None, Setting("flash attention", "fa", "Taken to be on unless you say.")
    ] = None
    key_cache_type: Annotated[
        str | None, Setting("K cache", "ctk", "The keys' type, as -ctk.", "{} K cache")
    ] = None
    value_cache_type: Annotated[
        str | None, Setting("V cache", "ctv", "The values' type, as -ctv.", "{} V cache")
    ] = None
    gpu_layers: Annotated[int | None, Setting("GPU layers", "ngl", cost=1)] = None  # -1 is automatic
    cpu_layers: Annotated[
        int | None,
        Setting("CPU layers", "cpu_layers", "Layers left on the CPU.", "{} layers on the CPU", cost=-1),
    ] = None
    # In a log, -1 for either of the next two is all layers.
    cpu_expert_layers: Annotated[
        int | None,
        Setting(
            "layers with CPU experts",
            "ncmoe",
            "Layers whose experts are left on the CPU.",
            "experts of {} layers on the CPU",
            when_omitted=0,
            cost=-1,
        ),
    ] = None
    cpu_ffn_layers: Annotated[
        int | None,
        Setting(
            "layers with CPU FFN",
            "ncffn",
            "Layers whose dense FFN is left on the CPU.",
            "FFNs of {} layers on the CPU",
            when_omitted=0,
            cost=-1,
        ),
    ] = None
    cache_on_host: Annotated[
        bool | None,
        Setting(
            "KV cache on the CPU",
            "nkvo",
            "Keep the KV cache in system memory, as -nkvo.",
            "the KV cache in system memory",
            when_omitted="off",
        ),
    ] = None
    split: Annotated[
        Literal["layer", "tensor"] | None,
        Setting(
            "split",
            "sm",
            "How several devices share the model. By layer; for servers like vLLM under load, by tensor.",
            "split by {}",
            when_omitted="layer",
        ),
    ] = None
    other: tuple[tuple[str, str], ...] = ()  # those that are not declared here, by the log's own names

    def stated(self) -> dict[str, SettingValue | bool]:
        """Gives each known setting by its name, the declared ones first."""
        declared = {name: value for name in SETTINGS if (value := getattr(self, name)) is not None}
        return declared | dict(self.other)


SETTINGS: dict[str, Setting] = {
    name: field.metadata[0] for name, field in Settings.model_fields.items() if field.metadata
}
PREDICTED_SETTINGS = {name: setting for name, setting in SETTINGS.items() if setting.help}
CACHE_TYPES = ("key_cache_type", "value_cache_type")
WHEN_OMITTED = {name: one.when_omitted for name, one in SETTINGS.items() if one.when_omitted is not None}


def type_of(name: str) -> object:
    """Gives `int`, `bool`, `str`, or a `Literal` of the choices."""
    return get_args(Settings.model_fields[name].annotation)[0]


def spell_setting(value: SettingValue | bool) -> SettingValue:
    return ("off", "on")[value] if isinstance(value, bool) else value
