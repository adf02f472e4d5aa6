import contextlib

import pytest

pytest.register_assert_rewrite("tests.project")

from tests.project import Project  # noqa: E402
from tests.standins.langsmith import langsmith  # noqa: E402, F401
from tests.standins.llm import LLM  # noqa: E402
from tests.standins.server import StandIn  # noqa: E402


@pytest.fixture(scope="session")
def user_home(tmp_path_factory):
    """One for the session, so that the user's CA is made once."""
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="session")
def _llm():
    with LLM() as llm:
        yield llm


@pytest.fixture(scope="session")
def _dead_end():
    with StandIn(refuse=True) as dead_end:
        yield dead_end


@pytest.fixture
def llm(_llm, _dead_end):
    """The stand-in, with no scripts and no requests yet."""
    _llm.reset()
    _dead_end.reset()
    yield _llm
    _llm.reset()


@pytest.fixture(scope="session")
def _projects(tmp_path_factory, _llm, _dead_end, user_home):
    @contextlib.contextmanager
    def maker():
        with contextlib.ExitStack() as stack:

            def make(settings="", clone=None):
                """`settings` is as for `Project.create`. `clone` is a project to `git clone`."""
                project = Project(tmp_path_factory.mktemp("project"), _llm, _dead_end, user_home)
                stack.callback(project.close)
                if clone is None:
                    return project.create(settings)
                project.git("clone", "-q", clone.root, ".")
                return project

            yield make

    return maker


@pytest.fixture
def make_project(_projects, llm):
    with _projects() as make:
        yield make


@pytest.fixture(scope="module")
def make_module_project(_projects):
    """`make_project` for fixtures of module scope."""
    with _projects() as make:
        yield make


@pytest.fixture
def project(make_project):
    """A project that has opted in, with default settings."""
    return make_project()


@pytest.fixture(autouse=True)
def _wide_terminal(monkeypatch):
    """Commands that run in this process fit their lines to it."""
    monkeypatch.setenv("COLUMNS", "160")
