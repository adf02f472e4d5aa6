import pytest

from tests.standins.langsmith import LangSmith


@pytest.fixture
def smith():
    with LangSmith() as smith:
        yield smith
