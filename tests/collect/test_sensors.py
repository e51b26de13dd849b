"""Stand-in drivers and sensors. Each sentence that is written must be one that a cause can read."""

from types import SimpleNamespace as Fields

import psutil
import pynvml
import pytest

from ingest.causes import LineTemplate, known_causes
from ingest.machines import SAW
from roofwatch.collect import gpus, sensors
from roofwatch.collect.phone import PhoneState, observations_between

GIB = 2**30


@pytest.fixture
def driver(monkeypatch):
    """Gives NVML's answers about one card, to change. A call that has none is not supported."""
    answers = {
        "GetCount": 1,
        "GetHandleByIndex": "handle",
        "GetName": "NVIDIA GeForce RTX 4090",
        "GetMemoryInfo": Fields(total=24 * GIB, used=GIB),
    }

    def call(name):
        if name not in answers:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return answers[name]

    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    for name in [name for name in dir(pynvml) if name.startswith("nvmlDeviceGet")]:
        monkeypatch.setattr(pynvml, name, lambda *_, name=name: call(name.removeprefix("nvmlDevice")))
    gpus.cards.cache_clear()
    yield answers
    gpus.cards.cache_clear()


def causes_in(observations):
    def reads(cause, text):
        matches = filter(None, (LineTemplate(line).search(SAW + text) for line in cause.lines))
        return any(
            cause.accepts({key: float(value) for key, value in one.groupdict().items()}) for one in matches
        )

    texts = list(observations)
    return {name for name, cause in known_causes().items() if any(reads(cause, text) for text in texts)}


def test_a_card_worked_if_the_command_took_its_memory(driver):
    watched = sensors.Sensors()
    driver["GetUtilizationRates"] = Fields(gpu=90)
    watched.sample()
    assert watched.gpus_used() == ()
    driver["GetMemoryInfo"] = Fields(total=24 * GIB, used=6 * GIB)
    watched.sample()
    assert watched.gpus_used() == (0,)
    assert causes_in(watched.observations()) <= {"swapping", "swapping-note", "on-battery", "low-cpu-clock"}


def test_a_clients_server_is_no_other_program(driver, monkeypatch):
    driver |= {
        "GetMemoryInfo": Fields(total=24 * GIB, used=20 * GIB),
        "GetUtilizationRates": Fields(gpu=95),
        "GetComputeRunningProcesses": [Fields(pid=7)],
        "GetProcessUtilization": [Fields(pid=7, smUtil=95)],
    }
    monkeypatch.setattr(sensors, "SHORTEST_LOAD_S", 0)
    watched = sensors.Sensors(is_client=True)
    watched.sample()
    assert watched.gpus_used() == (0,)
    assert not [text for text in watched.observations() if "other programs" in text]


def test_every_cause_that_is_sampled_can_be_raised(driver, monkeypatch):
    counters = iter([sensors._Counters(0, 8, 0, 0, 0, 0), sensors._Counters(10, 8, 70, 30, 10**9, 30 * GIB)])
    monkeypatch.setattr(sensors, "_counters", lambda: next(counters))
    monkeypatch.setattr(
        psutil, "cpu_freq", lambda _: [Fields(current=800, max=5000), Fields(current=400, max=4000)]
    )
    monkeypatch.setattr(
        psutil, "sensors_temperatures", lambda: {"coretemp": [Fields(current=99, critical=100)]}
    )
    monkeypatch.setattr(psutil, "sensors_battery", lambda: Fields(power_plugged=False))
    driver |= {
        "GetMemoryInfo": Fields(total=24 * GIB, used=8 * GIB),
        "GetComputeRunningProcesses": [Fields(pid=7)],
    }
    watched = sensors.Sensors(model_bytes=5 * GIB)
    driver |= {
        "GetMemoryInfo": Fields(total=24 * GIB, used=20 * GIB),
        "GetProcessUtilization": [Fields(pid=7, smUtil=40), Fields(pid=8, smUtil=55)],
        "GetCurrentClocksThrottleReasons": pynvml.nvmlClocksEventReasonSwThermalSlowdown,
        "GetEnforcedPowerLimit": 225_000,
        "GetPowerManagementDefaultLimit": 450_000,
    }
    watched.sample()
    seen = list(watched.observations())
    assert "the machine was busy: other programs used 4.0 of 8 CPUs" in seen
    assert "other programs kept GPU 0 busy for 40% of the time" in seen
    hot = PhoneState(15, 43.5, 2, True, (3_300_000, 1_400_000))
    sampled = {name for name, cause in known_causes().items() if cause.holds_for == "command"}
    assert causes_in([*seen, *observations_between(hot, hot)]) == sampled


@pytest.mark.parametrize(
    ("own_s", "all_s", "state"),
    [(150, 154, "quiet"), (80, 100, "quiet"), (150, 160, "busy"), (10, 50, "busy")],
)
def test_when_sixteen_cpus_are_busy(own_s, all_s, state):
    load = sensors._load(sensors._Counters(0, 16, 0, 0, 0, 0), sensors._Counters(10, 16, all_s, own_s, 0, 0))
    assert load.startswith(f"the machine was {state}")


def test_an_amd_card_by_its_drivers_files(tmp_path, monkeypatch):
    files = {
        "renderD128/device/device": "0x744c",
        "renderD128/device/revision": "0xc8",
        "renderD128/device/mem_info_vram_vendor": "samsung",
        "renderD128/device/mem_info_vram_total": str(24 * GIB),
        "renderD128/device/hwmon/hwmon3/power1_cap": "300000000",
        "renderD129/device/mem_info_vram_total": str(GIB),  # an integrated GPU
        "ids": "744C,\tC8,\tAMD Radeon RX 7900 XTX\n744C,\tCC,\tAMD Radeon RX 7900 XT",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(gpus, "DRM", tmp_path)
    monkeypatch.setattr(gpus, "AMD_NAMES", tmp_path / "ids")
    (card,) = gpus._amd_cards()
    assert (card.gpu.name, card.gpu.memory_gb) == ("AMD Radeon RX 7900 XTX", 25.77)
    assert card.state() == gpus.GpuState(limit_w=300)


@pytest.mark.parametrize(
    ("is_client", "first", "second", "used"),
    [
        (False, [(0, 0), (3000, 95)], [(0, 0), (390, 0)], (0,)),
        (False, [(0, 0), (9000, 5)], [(0, 0), (9000, 50)], (0, 1)),
        (False, [(0, 0), (390, 0)], [(0, 0), (600, 10)], (1,)),
        (False, [(0, 0), (3000, 95)], [(9000, 99), (9000, 99)], (0,)),
        (True, [(9000, 0), (9000, 95)], [(9000, 99), (9000, 99)], (0,)),
    ],
)
def test_which_of_two_cards_worked(is_client, first, second, used):
    """Each card has its MiB in use and its load, before the command and during it."""
    watched = sensors.Sensors(is_client=is_client)
    watched._gpus = [[gpus.GpuState(mib << 20, percent) for mib, percent in card] for card in (first, second)]
    assert watched.gpus_used() == used
