"""What the user says about measurements. It overlays what their logs said, and never replaces it."""

from collections.abc import Collection
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, StringConstraints, ValidationError, field_validator

from estimator.vocabulary.quants import spell_quant
from ingest.dates import read_date, stored_time
from ingest.errors import UnusableInput
from ingest.masking import masked
from ingest.setups import MOST_DEVICE_COUNT, Frozen

Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300), AfterValidator(masked)
]
Keyword = Annotated[Name, AfterValidator(str.lower)]


class Edit(Frozen):
    model: Name | None = None
    quant: Name | None = None
    device: Name | None = None
    device_count: Annotated[int, Field(ge=1, le=MOST_DEVICE_COUNT)] | None = None
    backend: Keyword | None = None
    runtime: Keyword | None = None
    machine: Name | None = None
    host: Name | None = None
    host_memory: Name | None = None
    label: Name | None = None
    commit: Name | None = None
    at: datetime | None = None
    excluded: bool | None = None

    @classmethod
    def typed(cls, **values: object) -> Self:
        """Makes one from flags, a form or a query string, where an empty value means nothing was said."""
        try:
            return cls.model_validate({field: value for field, value in values.items() if value != ""})
        except ValidationError as error:
            fault = error.errors()[0]
            reason = fault["msg"].removeprefix("Value error, ")
            raise UnusableInput(f"{fault['loc'][0]} cannot be {fault['input']!r}: {reason}") from None

    @field_validator("quant")
    @classmethod
    def _spell_quant(cls, quant: str | None) -> str | None:
        return quant and spell_quant(quant)

    @field_validator("at", mode="before")
    @classmethod
    def _read_date(cls, at: object) -> object:
        return read_date(at) if isinstance(at, str) else at

    def only(self, columns: Collection[str]) -> Self:
        return self.model_copy(update={field: None for field, _ in self if column_of(field) not in columns})

    def columns(self) -> dict[str, Any]:
        overrides = self.model_dump(exclude_none=True, exclude={"at"})
        return overrides | ({"measured_at": stored_time(self.at)} if self.at else {})


def column_of(field: str) -> str:
    return "measured_at" if field == "at" else field
