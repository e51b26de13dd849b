"""The one error that the estimator raises."""

from pydantic import ValidationError


class EstimateError(ValueError):
    """No estimate is possible. The message is for the user, and names the field or the reason."""


def field_problems(error: ValidationError) -> str:
    """A validation failure as plain clauses, each opening with its field."""
    clauses = []
    for problem in error.errors():
        field = ".".join(map(str, problem["loc"]))
        if problem["type"] == "missing":
            clauses.append(f"{field} is missing")
        elif problem["type"] == "extra_forbidden":
            clauses.append(f"{field} is not a known field")
        elif problem["type"] == "value_error" and not field:
            clauses.append(str(problem["ctx"]["error"]))
        else:
            clauses.append(f"{field} is {problem['input']!r:.40}: {problem['msg'].removeprefix('Input ')}")
    return "; ".join(clauses)
