"""Classes of hardware, from what most people have to what few do."""

import re
from enum import IntEnum

from estimator import Device
from estimator.deployment import Deployment
from estimator.device import is_card

LEAST_USUAL_GB, MOST_CONSUMER_GB = 8, 32
CONSUMER_NAMES = re.compile(r"GeForce|TITAN|Radeon (RX|R9|VII)")  # a few of these have HBM
PROFESSIONAL_NAMES = re.compile(r"Quadro|\bPro\b|\bPRO\b|RTX A\d|Ada Gen")  # a laptop's has no trait for it


class DeviceClass(IntEnum):
    ONE_CARD = 0
    UNIFIED_MEMORY = 1
    SEVERAL_CARDS = 2
    DATA_CENTRE = 3


def is_consumer_card(device: Device) -> bool:
    if not is_card(device):
        return False
    is_professional = {"workstation", "hbm"} & set(device.traits) or PROFESSIONAL_NAMES.search(device.name)
    is_large = (device.memory_gb or 0) > MOST_CONSUMER_GB
    return bool(CONSUMER_NAMES.search(device.name)) or not (is_professional or is_large)


def class_of(deployment: Deployment) -> DeviceClass:
    if deployment.device.shares_memory:
        return DeviceClass.UNIFIED_MEMORY
    if not is_consumer_card(deployment.device):
        return DeviceClass.DATA_CENTRE
    return DeviceClass.ONE_CARD if deployment.device_count == 1 else DeviceClass.SEVERAL_CARDS


def is_mainstream(device: Device) -> bool:
    """Few would buy the others to run a model: GPUs too old for BF16, small and laptops' cards, phones and CPUs."""
    is_small = {"low-power", "mobile"} & set(device.traits) or (device.memory_gb or 0) < LEAST_USUAL_GB
    is_old = not device.peak_tflops("bf16")
    return device.kind in ("gpu", "soc") and not (is_small or is_old)
