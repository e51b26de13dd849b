"""The catalog's devices and models as tables."""

from collections.abc import Sequence

from estimator import Device, Model
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.present.document import Column, Table


def devices_table(devices: Sequence[Device], known: UserCatalog, with_sources: bool) -> Table:
    figures = {
        "memory_gb": "Memory (GB)",
        "bandwidth_gb_s": "Bandwidth (GB/s)",
        "fp32_tflops": "FP32 (TFLOP/s)",
        "fp16_tflops": "FP16 (TFLOP/s)",
        "int8_tops": "INT8 (TOP/s)",
    }
    columns = [Column("Id", "id"), Column("Name"), *(Column(title, "figure") for title in figures.values())]
    columns += [Column("Figures"), Column("Source"), Column("Note")]
    own = {device.id for device in known.devices}
    rows = [
        [
            device.id,
            device.name,
            *(getattr(device, field) for field in figures),
            _standing(device, device.id in own),
            device.source,
            device.note,
        ]
        for device in devices
    ]
    return Table("devices", columns, rows).keeping(lambda index: with_sources or index < len(columns) - 2)


def _standing(device: Device, is_own: bool) -> str:
    marks = {"yours": is_own, "measured": device.measured, "partly unverified": device.unverified}
    return ", ".join(mark for mark, holds in marks.items() if holds) or "published"


def models_table(models: Sequence[Model], with_sources: bool) -> Table:
    sizes = {
        "layers": "Layers",
        "hidden": "Hidden",
        "heads": "Heads",
        "kv_heads": "KV heads",
        "vocab": "Vocabulary",
    }
    columns = [Column("Name"), Column("Parameters (B)", "figure"), Column("Active (B)", "figure")]
    columns += [*(Column(title, "count") for title in sizes.values()), Column("Source")]
    rows = [
        [
            model.name,
            model.parameters / 1e9,
            model.active_parameters / 1e9,
            *(getattr(model, field) for field in sizes),
            model.source,
        ]
        for model in models
    ]
    return Table("models", columns, rows).keeping(lambda index: with_sources or index < len(columns) - 1)
