"""Devices, models and quantisations: data files with their sources, and the look-up of their names."""

from collections.abc import Iterable
from functools import cache, cached_property
from typing import Literal

from estimator.catalog import tables
from estimator.catalog.device_names import DeviceIndex
from estimator.catalog.match import Match
from estimator.catalog.model_names import ModelIndex
from estimator.catalog.ollama_tags import is_tag
from estimator.catalog.quant_names import QuantIndex
from estimator.device import Device
from estimator.model import Model
from estimator.quant import Quant

__all__ = ["Catalog", "Match"]


class Catalog:
    """A look-up never takes a look-alike: it finds one thing, offers choices, or says why it cannot."""

    def __init__(
        self,
        device_tiers: tuple[tuple[Device, ...], ...],
        model_tiers: tuple[tuple[Model, ...], ...],
        quants: QuantIndex,
    ) -> None:
        self._device_tiers = device_tiers
        self._model_tiers = model_tiers
        self._quants = quants
        self.devices = tuple(device for tier in device_tiers for device in tier)
        self.models = tuple(model for tier in model_tiers for model in tier)
        self.quant_names = quants.names

    @staticmethod
    @cache
    def bundled() -> "Catalog":
        models = tables.bundled_models()
        quants = QuantIndex(
            tables.read_rows(tables.FOLDER / "quants.csv"), {model.name: model for model in models}
        )
        return Catalog((tables.bundled_devices(),), (models,), quants)

    def extended(self, devices: Iterable[Device] = (), models: Iterable[Model] = ()) -> "Catalog":
        """A catalog in which these win. One with a known id or name replaces that entry."""
        own_devices = {device.id.lower(): device for device in devices}
        own_models = {model.name.lower(): model for model in models}
        if not own_devices and not own_models:
            return self
        # A correction stays in its tier, so that it does not hide the variants that share its names.
        device_tiers = [
            tuple(own_devices.pop(device.id.lower(), device) for device in tier)
            for tier in self._device_tiers
        ]
        model_tiers = [
            tuple(own_models.pop(model.name.lower(), model) for model in tier) for tier in self._model_tiers
        ]
        return Catalog(
            (*device_tiers, tuple(own_devices.values())),
            (*model_tiers, tuple(own_models.values())),
            self._quants,
        )

    def find_device(
        self,
        name: str,
        *,
        backend: str | None = None,
        memory_gb: float | None = None,
        gpu_cores: int | None = None,
    ) -> Match[Device]:
        """The hints choose among devices that share a name."""
        return self._device_index.find(name, backend, memory_gb, gpu_cores)

    def device_titles(self) -> dict[str, str]:
        """Gives a picker a name that finds each device and each phone or computer, with its title."""
        return self._device_index.titles()

    def find_model(
        self, name: str, *, params_b: float | None = None, may_be_tag: bool = True
    ) -> Match[Model]:
        """The parameter count settles a family's name, and refuses a name that it contradicts.

        Unless it `may_be_tag`, `qwen3` is the family and not Ollama's default size.
        """
        return self._model_index.find(name, params_b, may_be_tag or is_tag(name))

    def device_spelling(self, key: str) -> tuple[str, Literal["device", "product"]] | None:
        """Gives the name that has this `device_key`, and the table that it is in."""
        return self._device_index.spelling(key)

    def is_model_name(self, name: str) -> bool:
        return self._model_index.has(name)

    @property
    def model_words(self) -> frozenset[str]:
        """All that the models' names are made of."""
        return self._model_index.words

    @cached_property
    def model_series(self) -> tuple[str, ...]:
        """The words that the models' names start with."""
        return tuple(sorted(word for word in self._model_index.first_words if len(word) > 1))

    def find_quant(self, name: str, model: Model) -> Match[Quant]:
        return self._quants.find(name, model)

    @cached_property
    def _device_index(self) -> DeviceIndex:
        return DeviceIndex(*self._device_tiers)

    @cached_property
    def _model_index(self) -> ModelIndex:
        return ModelIndex(*self._model_tiers)
