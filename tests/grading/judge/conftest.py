import pytest
import scripted_judge


@pytest.fixture
def judge(project, server):
    """The scripted judge, and an embeddings model, behind one server."""
    server.reply = scripted_judge.reply
    return server
