"""What would cost a process's first visitor two seconds, done while nobody waits."""

import gc
import inspect
from importlib import import_module
from pkgutil import iter_modules

from dashboard import views
from roofwatch.present import charts

# Streamlit and pandas import these on first use.
_LATE_IMPORTS = ("PIL.Image", "pandas.io.formats.style", "pyarrow.pandas_compat")


def preload() -> None:
    modules = [
        module.name
        for package in (views, charts)
        for module in iter_modules(package.__path__, f"{package.__name__}.")
    ]
    for name in (*modules, *_LATE_IMPORTS):
        import_module(name)
    inspect.stack()  # as Streamlit does for its first element; the first call indexes every module
    gc.freeze()  # or else each full collection takes a quarter of a second, for these modules alone
