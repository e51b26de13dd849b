"""The errors whose message is for the user. Any other is a fault of the program."""

from estimator.errors import EstimateError
from ingest.errors import StoreError, UnusableInput

USER_ERRORS = (UnusableInput, EstimateError, StoreError)
