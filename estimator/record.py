"""The base of the estimator's inputs: frozen, and refusing bad values with an EstimateError."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from estimator.errors import EstimateError, field_problems

MOST_COUNT = 10**8
MOST_LAYERS = 1024

Size = Annotated[int, Field(gt=0, le=MOST_COUNT)]
Layers = Annotated[int, Field(gt=0, le=MOST_LAYERS)]
PositiveCount = Annotated[int, Field(ge=0, le=MOST_COUNT)]
PositiveFigure = Annotated[float, Field(ge=1e-6, le=1e9)]


class Validated(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            refusal = error.errors()[0].get("ctx", {}).get("error")
            if isinstance(refusal, EstimateError):
                raise refusal from None
            kind = type(self).__name__.lower().removeprefix("published")
            raise EstimateError(f"This {kind} cannot be used: {field_problems(error)}.") from None

    # Nested and JSON validation stay pydantic's own, and do not pass through this constructor.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]
