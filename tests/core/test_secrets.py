"""A secret is hidden also where it was cut short to fit a line."""

import pytest

from tri.runtime.secrets import Secrets
from tri.text import clip

SECRET = "sk-live.abcdefghijklmnopqrstuvwxyz"


@pytest.mark.parametrize("room", range(13, 45))
def test_a_clipped_secret_is_hidden_wherever_it_stands(room):
    line = f"(denied: {clip(f'curl {SECRET} -v -v -v', room)}) and sk-live is a word.."
    hidden = Secrets([("API_KEY", SECRET)]).redact(line)
    assert hidden.startswith("(denied: curl [redacted]")
    assert hidden.endswith("and sk-live is a word..")
    assert "abc" not in hidden
