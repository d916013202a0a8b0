import pytest

from books import open_book
from servers import state

__all__ = ["state"]


@pytest.fixture
def book(tmp_path):
    return open_book(str(tmp_path / "streams.db"))
