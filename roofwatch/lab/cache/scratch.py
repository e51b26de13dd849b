"""A store in memory, for work that stores nothing but follows the same path as work that does."""

from ingest.store.database import Store
from roofwatch.lab.user_data.user_catalog import UserCatalog


def scratch_store(like: Store) -> Store:
    """It knows the devices, models and aliases that `like` knows, and holds no logs."""
    scratch = Store(None)
    UserCatalog.of(like).copy_to(scratch)
    return scratch
