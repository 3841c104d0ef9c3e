import pytest

from tests.learning.office import Office


@pytest.fixture
def office(trained_site):
    """Mailboxes at a site whose model is trained, with 250 lessons of each label."""
    return Office(trained_site)


@pytest.fixture
def new_office(site):
    """Mailboxes at a site that has learned nothing yet."""
    return Office(site)
