"""The errors whose message is for the user. Any other is a fault of the program."""

from estimator.errors import EstimateError
from ingest.errors import UnusableInput
from ingest.store.database import StoreError

USER_ERRORS = (UnusableInput, EstimateError, StoreError)
