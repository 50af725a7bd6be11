"""An error's kind is named in fixed words."""

import pytest

from evalkit.util.error_kinds import _KINDS, error_kind


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("CUDA out of memory. Tried to allocate 2 GiB", "running out of memory"),
        ("RateLimitError", "a rate limit"),
        ("context deadline exceeded", "a timeout"),
        ("Connection reset by peer", "a failed connection"),
        ("The room is booked", ""),
    ],
)
def test_a_message_is_named_by_its_kind(message, kind):
    assert error_kind(message) == kind


def test_a_name_is_read_back_as_itself():
    assert list(map(error_kind, _KINDS)) == list(_KINDS)
