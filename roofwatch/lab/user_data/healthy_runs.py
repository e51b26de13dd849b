"""Runs that the user marked as healthy. A mark holds their speeds, and no later run can move it."""

from collections.abc import Iterable
from datetime import datetime

from pydantic import BaseModel

from estimator.calibration.baseline import Baseline
from estimator.deployment import Deployment
from ingest.errors import UnusableInput
from ingest.store import documents
from ingest.store.database import Store


class MachineBaseline(BaseModel, frozen=True):
    machine: str | None
    baseline: Baseline

    def is_of(self, machine: str | None, deployment: Deployment) -> bool:
        """Runs that name no machine count as one machine's, as long as their hardware agrees."""
        own = self.baseline.deployment
        if (self.machine or "").casefold() != (
            machine or ""
        ).casefold() or own.device.id != deployment.device.id:
            return False
        return bool(machine) or not (own.host and deployment.host) or own.host.id == deployment.host.id


class HealthyMark(BaseModel, frozen=True):
    id: str  # of a log or a run
    title: str
    baselines: tuple[MachineBaseline, ...]
    marked_at: datetime | None = None  # what its log gains later is not marked

    def baselines_of(self, machine: str | None, deployment: Deployment) -> list[Baseline]:
        return [each.baseline for each in self.baselines if each.is_of(machine, deployment)]


def save_healthy(store: Store, marks: Iterable[HealthyMark]) -> None:
    documents.put(store, "healthy_runs", {mark.id: mark.model_dump_json() for mark in marks})


def forget_healthy(store: Store, id_: str) -> None:
    if not documents.remove(store, "healthy_runs", id_):
        raise UnusableInput(f"No log or run with the id {id_!r} is marked as healthy.")
