"""Finds a device by the words that a log or a person uses for it, or for a product that it is in."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Literal, NamedTuple

from estimator.catalog import device_words
from estimator.catalog.device_families import family_device
from estimator.catalog.device_sizes import is_storage, may_hold, size_conflict, sized
from estimator.catalog.device_words import (
    TypedDevice,
    count_in,
    device_key,
    take_apart,
    unsized_key,
    words_of,
)
from estimator.catalog.match import LONGEST_NAME, Match, ambiguous, nearest_names
from estimator.catalog.tables import FOLDER, read_rows
from estimator.device import Device, can_drive, engine_of
from estimator.vocabulary.backends import spell_backend


class Product(NamedTuple):
    name: str  # the product's own, or a model code
    product: str
    maker: str
    chip: str  # a name in the table of devices; a product that is sold with several has several rows


@cache
def bundled_products() -> tuple[Product, ...]:
    return tuple(
        Product(row["name"], row.get("product", row["name"]), row.get("maker", ""), row["chip"])
        for row in read_rows(FOLDER / "products.csv")
    )


MOST_WORDS = 8
# A shorter name, such as A15 or 4090, names other things too.
SHORTEST_DISTINCT_KEY = 6


class _Named(NamedTuple):
    key: str
    devices: list[Device]
    product: Product | None = None


class DeviceIndex:
    def __init__(self, *tiers: Sequence[Device]) -> None:
        """A name in a later tier hides the same name in an earlier one."""
        self._tiers = tiers
        self._by_id = {device.id.lower(): device for tier in tiers for device in tier}

    def find(
        self, name: str, backend: str | None, memory_gb: float | None, gpu_cores: int | None
    ) -> Match[Device]:
        text = name.strip().lower()[:LONGEST_NAME]
        by_id = self._by_id.get(text)
        if by_id and _driven([by_id], backend) and (memory_gb is None or may_hold(by_id, memory_gb)):
            return Match(by_id)
        typed = take_apart(text)
        whole = self._named(device_key(text))
        count = None if whole else count_in(text)  # a user's own `2x Acme` has the figures of both
        mentioned = [whole] if whole else self._within(typed)
        mentioned = [
            named._replace(devices=devices)
            for named in mentioned
            if (devices := [device for device in named.devices if _is_by(device, typed.vendors)])
            or (named.product and (devices := named.devices))
        ]
        if not mentioned:
            reason = f"The catalog has no device named {name!r}."
            return Match(
                reason=reason,
                count=count,
                suggest=lambda: self._nearest(text, backend),
                of_family=partial(family_device, name, self._by_id.values(), backend, memory_gb),
            )
        named = next((one for one in mentioned if _driven(one.devices, backend)), mentioned[0])
        product = named.product and named.product.product
        if not (devices := _driven(named.devices, backend) or self._integrated(named.devices, backend)):
            engine = engine_of(named.devices[0]).upper()
            reason = (
                f"The catalog has only the {engine} of {name!r}, which the {backend} back end does not use."
            )
            return Match(reason=reason, product=product, count=count)

        if product and "4g" in text.split():  # a phone's network, not its memory
            typed = replace(typed, memory_gb=None)
        named_gb = _size_of_each(devices, typed, count)
        if (size_gb := memory_gb or named_gb) and not any(may_hold(device, size_gb) for device in devices):
            # A bare name stands for the commonest variant; the memory size may point to another.
            variants = _driven(self._by_unsized_key.get(named.key, []), backend)
            devices = [device for device in variants if may_hold(device, size_gb)] or devices
        conflict = None if whole else _conflict(devices, named_gb, typed.said_gpu_cores)
        devices = _narrowed(devices, typed, size_gb, gpu_cores or typed.said_gpu_cores or typed.gpu_cores)
        if len({_speed_figures(device) for device in devices}) == 1:
            # Variants of one speed. The largest never makes a model seem too big.
            match = Match(sized(max(devices, key=lambda one: one.memory_gb or 0), named_gb, memory_gb))
        else:
            match = ambiguous(
                name, [sized(one, named_gb, memory_gb) for one in _likeliest_first(devices, text)]
            )
        return replace(match, product=product, count=count, conflict=conflict)

    def spelling(self, key: str) -> tuple[str, Literal["device", "product"]] | None:
        """Gives the name that has this key, and the table that it is in."""
        if devices := self._by_key.get(key):
            return next(name for name in _names(devices[0])[::-1] if device_key(name) == key), "device"
        products = self._products_by_key.get(key)
        return (products[0].name, "product") if products else None

    def titles(self) -> dict[str, str]:
        titles: dict[str, str] = {}
        for device in self._by_id.values():
            is_shared = len(self._by_key.get(device_key(device.name), ())) > 1 and not device.chip
            size = f" ({device.memory_gb:g} GB, {device.bandwidth_gb_s:g} GB/s)" if device.memory_gb else ""
            titles |= {device.id: device.name + size} if is_shared else {device.name: device.name}
        chips: dict[str, dict[str, None]] = {}
        for product in bundled_products():
            if product.name == product.product:
                chips.setdefault(product.name, {})[product.chip] = None
        titles |= {name: f"{name} · {' or '.join(its)}" for name, its in chips.items()}
        return dict(sorted(titles.items(), key=lambda entry: entry[1].casefold()))

    @cached_property
    def _by_key(self) -> dict[str, list[Device]]:
        return self._keyed(device_key)

    @cached_property
    def _by_unsized_key(self) -> dict[str, list[Device]]:
        return self._keyed(unsized_key)

    @cached_property
    def _products_by_key(self) -> dict[str, list[Product]]:
        products: dict[str, list[Product]] = {}
        for product in bundled_products():
            products.setdefault(device_key(product.name), []).append(product)
        return products

    def _integrated(self, processors: list[Device], backend: str | None) -> list[Device]:
        """CUDA drives none of these, so there the processor is only a card's host."""
        gpus = [
            self._by_id[one.integrated_gpu or ""] for one in processors if one.integrated_gpu in self._by_id
        ]
        return [] if spell_backend(backend or "") == "cuda" else _driven(gpus, backend)

    def _keyed(self, key_of: Callable[[str], str]) -> dict[str, list[Device]]:
        by_key: dict[str, list[Device]] = {}
        for tier in self._tiers:
            named: dict[str, list[Device]] = {}
            for device in tier:
                for key in set(map(key_of, _names(device))) - {""}:
                    named.setdefault(key, []).append(device)
            by_key |= named
        return by_key

    def _named(self, key: str) -> _Named | None:
        if devices := self._by_key.get(key):
            return _Named(key, devices)
        products = self._products_by_key.get(key, [])
        by_id = {one.id: one for product in products for one in self._by_key[device_key(product.chip)]}
        return _Named(key, list(by_id.values()), products[0]) if products else None

    def _within(self, typed: TypedDevice) -> list[_Named]:
        """The names among other words, unless those words may make them the names of other parts."""
        spans = list(self._spans(typed.words))
        named_at = {index for start, end, _ in spans for index in range(start, end)}
        others = {word for index, word in enumerate(typed.words) if index not in named_at}
        found: list[_Named] = []
        for start, end, named in spans:
            own_words = {word for device in named.devices for word in words_of(device.name)}
            if named.product:
                own_words |= set(words_of(named.product.maker))
            elif not named.devices[0].shares_memory:
                own_words |= device_words.BOARD_WORDS
            after = typed.words[end] if end < len(typed.words) and end not in named_at else None
            if after and after not in own_words and _names_a_variant(after):
                return []
            # Brackets after a name hold a driver's own words.
            outside = others & set(typed.words[: typed.first_bracketed] or typed.words)
            unknown = outside - own_words - device_words.HARMLESS_WORDS
            if unknown and (len(named.key) < SHORTEST_DISTINCT_KEY or named.key.isdigit()):
                continue
            if start >= typed.first_bracketed and unknown and not found:
                continue
            devices = self._for_form_factor(named, typed.laptop_suffixes, may_be_laptop=bool(unknown))
            engines = {engine_of(device) for one in found for device in one.devices}
            if devices and engine_of(devices[0]) not in engines:
                found.append(named._replace(devices=devices))
            elif devices and start < typed.first_bracketed and not set(devices) & set(found[0].devices):
                return []  # two unlike devices
        return found

    def _spans(self, words: list[str]) -> Iterator[tuple[int, int, _Named]]:
        """Finds, from the left, the longest runs of words that are a name."""
        start = 0
        while start < len(words):
            for end in range(min(start + MOST_WORDS, len(words)), start, -1):
                if named := self._named("".join(words[start:end])):
                    yield start, end, named
                    start = end - 1
                    break
            start += 1

    def _for_form_factor(self, named: _Named, suffixes: tuple[str, ...], may_be_laptop: bool) -> list[Device]:
        """A laptop GPU has a desktop card's name and a smaller chip."""
        if named.key.endswith("laptop") or named.devices[0].shares_memory:
            return named.devices
        if suffixes:
            twins = next(filter(None, (self._by_key.get(named.key + suffix) for suffix in suffixes)), None)
            return twins or [device for device in named.devices if "low-power" in device.traits]
        return named.devices + (self._by_key.get(named.key + "laptop", []) if may_be_laptop else [])

    def _nearest(self, text: str, backend: str | None) -> tuple[str, ...]:
        """Suggests names of the maker and family that the text names."""
        titled = [
            (device.chip or device.name, f"{device.vendor} {device.name}", _names(device))
            for device in _driven(self._by_id.values(), backend)
        ]
        titled += [(one.product, f"{one.maker} {one.product}", (one.name,)) for one in bundled_products()]
        for word in filter(str.isalpha, text.replace("-", " ").replace("(", " ").split()):
            if word not in device_words.VARIANT_WORDS and word not in device_words.HARMLESS_WORDS:
                titled = [entry for entry in titled if word in entry[1].lower().split()] or titled
        return nearest_names(
            device_key(text), {device_key(name): title for title, _, names in titled for name in names}
        )


def _names(device: Device) -> tuple[str, ...]:
    return device.id, device.name, device.chip or "", *device.aliases


def _names_a_variant(word: str) -> bool:
    return word in device_words.VARIANT_WORDS or word[0].isdigit() or (len(word) == 1 and word != "w")


def _driven(devices: Iterable[Device], backend: str | None) -> list[Device]:
    return [device for device in devices if backend is None or can_drive(backend, device)]


def _is_by(device: Device, vendors: set[str]) -> bool:
    """Its maker is one of them, or one of its own names says so."""
    words = " ".join((device.vendor or "", *_names(device))).lower().replace("(", " ").split()
    return not vendors or not device.vendor or any(device_words.VENDOR_WORDS.get(w) in vendors for w in words)


def _narrowed(
    devices: list[Device], typed: TypedDevice, memory_gb: float | None, gpu_cores: int | None
) -> list[Device]:
    """A hint that fits none of them is passed over."""
    tests: list[Callable[[Device], bool]] = [
        lambda device: gpu_cores is not None and device.gpu_cores == gpu_cores,
        lambda device: typed.engines == {engine_of(device)},
        lambda device: memory_gb is not None and may_hold(device, memory_gb),
        lambda device: typed.memory_gb is not None and device.memory_gb == typed.memory_gb,
        *(_has_word(word) for word in typed.words if word.isalpha()),
        lambda device: device.kind == "soc",  # a Mac, say, is bought for its GPU
    ]
    for fits in tests:
        devices = list(filter(fits, devices)) or devices
    return devices


def _has_word(word: str) -> Callable[[Device], bool]:
    """Tests for a word as in `Galaxy S24 (Exynos)` and `A100 PCIe`. Other words are parts of many names by chance."""
    is_telling = word in ("exynos", "snapdragon", "dimensity", "pcie", "sxm")
    return lambda device: is_telling and word in device.name.lower()


def _likeliest_first(devices: list[Device], text: str) -> tuple[Device, ...]:
    """The catalog's first engine; of that, the part of this very name, or else the fastest."""
    return tuple(
        sorted(
            devices,
            key=lambda device: (
                device.kind != devices[0].kind,
                not device_key(device.name).endswith(device_key(text)),
                -device.bandwidth_gb_s,
                -(device.fp16_tflops or 0),
            ),
        )
    )


def _size_of_each(devices: list[Device], typed: TypedDevice, count: int | None) -> float | None:
    """`2x RTX 3090 48GB` gives their total."""
    size_gb = typed.size_of(devices[0])
    if not size_gb or all(is_storage(device, size_gb) for device in devices):
        return None
    sizes = {device.memory_gb for device in devices}
    is_total = count and size_gb not in sizes and size_gb / count in sizes
    return size_gb / count if count and is_total else size_gb


def _conflict(devices: list[Device], size_gb: float | None, gpu_cores: int | None) -> str | None:
    sold = sorted({device.gpu_cores for device in devices if device.gpu_cores})
    if gpu_cores and sold and gpu_cores not in sold:
        return f"{devices[0].chip} has {' or '.join(map(str, sold))} GPU cores, not {gpu_cores}."
    largest = max(devices, key=lambda device: device.memory_gb or math.inf)
    return size_conflict(largest, size_gb) if size_gb else None


def _speed_figures(device: Device) -> tuple[object, ...]:
    return device.kind, device.bandwidth_gb_s, device.fp32_tflops, device.fp16_tflops, device.int8_tops
