"""An Android phone, through adb."""

import re
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ingest.errors import UnusableInput
from ingest.machines import Machine
from roofwatch.collect.computer import instructions_among, machine_name
from roofwatch.collect.programs import Interruption, answer_of, find_program
from roofwatch.diagnose.catalog import UserCatalog

WORK_FOLDER = "/data/local/tmp"  # where programs are pushed
COOL_C = 30.0
WARMER_C = 1.0  # than before the first repeat
LONGEST_COOLING_S = 300.0
COOLING_POLL_S = 5.0
_STATES = {
    "unauthorized": "has not allowed this computer. Unlock it, and accept USB debugging.",
    "offline": "is offline. Plug it in again, or run `adb reconnect`.",
    "no": "may not be used by this user. Add a udev rule for it.",  # "no permissions"
}
_CLOCKS = "/sys/devices/system/cpu/cpufreq/policy*"
_STATE_SCRIPT = (
    "dumpsys battery; dumpsys thermalservice; echo saver: $(settings get global low_power); "
    f"for p in {_CLOCKS}; do echo clock: $(cat $p/cpuinfo_max_freq $p/scaling_max_freq); done; true"
)


class PhoneState(NamedTuple):
    """Each figure is None where the phone does not offer it."""

    battery_percent: int | None
    battery_c: float | None
    thermal_status: int | None  # Android's, from 0 for none to 6 for shutting down
    is_saving: bool
    clocks_khz: tuple[int, int] | None  # of the fastest cores: their highest, and their cap

    def is_as_cool_as(self, first: "PhoneState") -> bool:
        is_warm = self.battery_c and self.battery_c > max((first.battery_c or 0) + WARMER_C, COOL_C)
        return not is_warm and (self.thermal_status or 0) <= (first.thermal_status or 0)


class Phone:
    def __init__(self, serial: str | None) -> None:
        self._adb = find_program("adb", "Install Android's platform tools, and put them on the PATH.")
        self.serial = self._choose(serial)

    def describe(self, known: UserCatalog) -> Machine:
        answer = self._ask("getprop; grep Features /proc/cpuinfo; true")
        facts = dict(re.findall(r"^\[([\w.]{1,99})\]: \[(.{1,99})\]", answer, re.M))
        product = facts.get("ro.product.model", "phone")
        names = list(filter(None, map(facts.get, ("ro.soc.model", "ro.product.model", "ro.board.platform"))))
        features = re.search(r"^Features\s*: (.+)", answer, re.M)
        return Machine(
            # Its own serial number is the same over USB and over Wi-Fi.
            name=machine_name(product, facts.get("ro.serialno", self.serial)),
            chip=next(
                (name for name in names if known.find_device(name).candidates), next(iter(names), None)
            ),
            instructions=features and instructions_among(features[1].split()),
        )

    def arguments_for(self, command: Sequence[str]) -> list[str]:
        """With `exec`, the hang-up that the phone sends when adb ends reaches the program itself."""
        return self._shell(f"cd {WORK_FOLDER} 2>/dev/null; exec {shlex.join(command)}")

    def is_connected(self) -> bool:
        return answer_of([self._adb, "-s", self.serial, "get-state"])[1].split()[-1:] == ["device"]

    def state(self) -> PhoneState:
        """It is read between runs, as the reading would disturb one."""
        _, answer = answer_of(self._shell(_STATE_SCRIPT))

        def number(label: str) -> int | None:
            found = re.search(rf"^\s*{label}: (\d{{1,9}})\s*$", answer, re.M)
            return int(found[1]) if found else None

        tenths_c, clocks = (
            number("temperature"),
            re.findall(r"^clock: ([1-9]\d{0,9}) (\d{1,10})", answer, re.M),
        )
        return PhoneState(
            number("level"),
            tenths_c and tenths_c / 10,
            number("Thermal Status"),
            number("saver") == 1,
            max(((int(highest), int(cap)) for highest, cap in clocks), default=None),
        )

    def cool_to(self, first: PhoneState, tell: Callable[[str], None]) -> PhoneState:
        state, end = self.state(), time.monotonic() + LONGEST_COOLING_S
        if not state.is_as_cool_as(first):
            tell(f"Waiting up to {LONGEST_COOLING_S / 60:g} minutes for the phone to cool.")
        while not (state.is_as_cool_as(first) or Interruption.is_asked):
            if time.monotonic() > end:
                tell("The phone is still warm. Going on.")
                break
            Interruption.sleep(COOLING_POLL_S)
            state = self.state()
        return state

    def _choose(self, serial: str | None) -> str:
        status, answer = answer_of([self._adb, "devices"])
        if status != 0:
            raise UnusableInput(f"`adb devices` failed: {answer.strip()}")
        states = dict(re.findall(r"^([^\t\n]+)\t(\w+)", answer, re.M))
        if not states:
            raise UnusableInput(
                "No phone is connected. Plug one in, with USB debugging on, until `adb devices` lists it."
            )
        if serial is None and len(states) > 1:
            raise UnusableInput(
                f"{len(states)} phones are connected: {', '.join(states)}. Choose one with --serial."
            )
        chosen = serial or next(iter(states))
        if chosen not in states:
            raise UnusableInput(f"No phone has the serial {chosen!r}. adb lists {', '.join(states)}.")
        if (state := states[chosen]) != "device":
            raise UnusableInput(f"The phone {_STATES.get(state, f'is not ready: adb lists it as {state}.')}")
        return str(chosen)

    def _shell(self, script: str) -> list[str]:
        return [self._adb, "-s", self.serial, "shell", script]

    def _ask(self, script: str) -> str:
        status, answer = answer_of(self._shell(script))
        if status != 0:
            raise UnusableInput(f"The phone did not answer: {answer.strip()[-200:]}")
        return answer


def observations_between(before: PhoneState, after: PhoneState) -> Iterator[str]:
    """ingest/causes.toml reads these sentences."""
    if before.battery_c and after.battery_c:
        yield f"the battery went from {before.battery_c:g} to {after.battery_c:g} C"
    if after.battery_percent is not None:
        yield f"the battery was at {after.battery_percent}%"
    if statuses := [one.thermal_status for one in (before, after) if one.thermal_status is not None]:
        yield f"the phone's thermal status reached {max(statuses)} of 6"
    if after.clocks_khz:
        highest, cap = after.clocks_khz
        yield f"the fastest cores were capped at {cap // 1000} MHz, or {cap / highest:.0%} of their highest clock"
    if before.is_saving or after.is_saving:
        yield "the phone's battery saver was on"
