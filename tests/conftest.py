import pytest

pytest.register_assert_rewrite("support")

from support.model import Model  # noqa: E402
from support.project import Project  # noqa: E402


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
