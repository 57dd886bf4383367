"""A secret is hidden also where it was cut short to fit a line."""

import pytest

from tri.process.secrets import Secrets
from tri.text import clip

SECRET = "sk-live.abcdefghijklmnopqrstuvwxyz"


@pytest.mark.parametrize("room", range(13, 45))
def test_a_clipped_secret_is_hidden_wherever_it_stands(room):
    line = f"(denied: {clip(f'curl {SECRET} -v -v -v', room)}) and sk-live is a word.."
    hidden = Secrets([("API_KEY", SECRET)]).redact(line)
    assert hidden.startswith("(denied: curl [redacted]")
    assert hidden.endswith("and sk-live is a word..")
    assert "abc" not in hidden


WORD = "Zq81xKp0vT55mN"


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("machine api.example.com\n  login deploy\n  password open-sesame-1", "open-sesame-1"),
        ('{"installed":{"client_id":"abc","client_secret":"open-sesame"}}', "open-sesame"),
        ("localhost:5432:app:app:open-sesame\n*:*:test:app:other", "open-sesame"),
        ("A=1\nHEADER=Bearer open-sesame-1", "open-sesame-1"),
        ("A=1\nexport SMTP_PASSWORD=abcd efgh ijkl # for mail", "abcd efgh ijkl"),
        ("A=1\nAPI_URL=https://api.example.com/v1?api_key=opensesame&v=2", "opensesame"),
        ("A=1\nREPO=https://open-sesame-token@example.com/a.git", "open-sesame-token"),
        (f"hosts:\n  - {WORD}", WORD),
        (f"A=1\nOTHER={WORD}", WORD),
        ("open sesame\n", "open sesame"),
    ],
)
def test_the_forms_that_a_secret_takes_in_a_copied_file(tmp_path, text, secret):
    (tmp_path / "file").write_text(text)
    assert secret in Secrets([], [tmp_path / "file"]).known


@pytest.mark.parametrize(
    ("name", "value"),
    [("DB_PASSWORD", f"{WORD}\n"), ("STRIPE_API_KEY_LIVE", WORD), ("DATABASE", f"Server=x;Password={WORD};")],
)
def test_the_forms_that_a_secret_takes_in_the_environment(name, value):
    assert Secrets([(name, value)]).redact(f"refused {WORD} here") == "refused [redacted] here"


def test_ordinary_settings_are_shown_and_doubtful_ones_may_still_land(tmp_path):
    plain = "localhost:3000", "smtp.example.com", "Europe/London", "https://example.com/v1", "production", "./data/db"
    lines = [f"SETTING{number}={value}" for number, value in enumerate([*plain, "some-model-4-5"])]
    (tmp_path / ".env").write_text("\n".join(["# Set the password before starting", *lines]))
    secrets = Secrets([("PWD", "/no/such/folder")], [tmp_path / ".env"])
    assert (secrets.values, secrets.known) == (["some-model-4-5"], set())
