import contextlib
import os

import pytest
from langsmith import utils

from lsproxy.runs.log import RunLog
from lsproxy.runs.upload import Uploader
from tests.runs.samples import a_run
from tests.standins.langsmith import LangSmith


@pytest.fixture
def smith():
    with LangSmith() as smith:
        yield smith


@pytest.fixture
def log(tmp_path):
    with RunLog(tmp_path) as log:
        yield log


@pytest.fixture
def upload(log, smith, monkeypatch):
    """Writes results to a run, new unless one is given, and uploads it from this process."""
    for name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_"))]:
        monkeypatch.delenv(name)
    for name, value in smith.environ.items():
        monkeypatch.setenv(name, value)
    utils.get_env_var.cache_clear()

    def upload(*results, run=None, log=log, **options):
        run = run or a_run()
        log.write(run, results)
        with contextlib.closing(Uploader(os.environ, **options)) as uploader:
            uploader.send(log, run)
        return uploader.status()

    yield upload
    utils.get_env_var.cache_clear()
