import sys

import pytest

pytest.register_assert_rewrite("support")

from support.github import GitHub  # noqa: E402
from support.model import Model  # noqa: E402
from support.project import Project  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the tests that start no process")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        items[:] = [item for item in items if not {"project", "browser"} & set(item.fixturenames)]
        sys.addaudithook(_skip_if_it_starts_a_process)


def _skip_if_it_starts_a_process(event, _):
    if event in ("subprocess.Popen", "os.fork"):
        pytest.skip("it starts a process")


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path) as project:
        yield project


@pytest.fixture
def model(project):
    """The scripted model, with the real `claude` and `codex` pointed at it and on the project's PATH."""
    with Model() as model:
        project.use_clis(model)
        yield model


@pytest.fixture
def github(project):
    """The scripted GitHub, as the project's remote `origin`, with the real `gh` pointed at it."""
    with GitHub(project) as github:
        yield github
