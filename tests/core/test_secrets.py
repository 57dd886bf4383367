"""What is a secret, what is not, and where one is hidden."""

import pytest

from tri.process.secret_signs import in_file, in_variable
from tri.process.secrets import Secrets
from tri.text import clip

SECRET = "sk-live.abcdefghijklmnopqrstuvwxyz"


@pytest.mark.parametrize("room", range(13, 45))
def test_a_clipped_secret_is_hidden_wherever_it_stands(room):
    line = f"(denied: {clip(f'curl {SECRET} -v -v -v', room)}) and sk-live is a word.."
    hidden = Secrets(in_variable("API_KEY", SECRET)).redact(line)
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
        ("A=1\nDB_PASS=hunter2", "hunter2"),
        ("A=1\nDB_PASS=x7Kq", "x7Kq"),
        ("A=1\nDB=postgres://app:p4s!w@db/app", "p4s!w"),
        (f"A=1\n# OLD_API_KEY={WORD}", WORD),
        (f"A=1\nSLACK_WEBHOOK_URL=https://example.com/services/{WORD}", f"https://example.com/services/{WORD}"),
        (f"-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBg{WORD}AQEFAASCBKcwgg\n", f"MIIEvQIBADANBg{WORD}AQEFAASCBKcwgg"),
    ],
)
def test_the_forms_that_a_secret_takes_in_a_copied_file(tmp_path, text, secret):
    (tmp_path / "file").write_text(text)
    assert secret in Secrets(in_file(tmp_path / "file")).known


@pytest.mark.parametrize(
    ("name", "value"),
    [("DB_PASSWORD", f"{WORD}\n"), ("STRIPE_API_KEY_LIVE", WORD), ("DATABASE", f"Server=x;Password={WORD};")],
)
def test_the_forms_that_a_secret_takes_in_the_environment(name, value):
    assert Secrets(in_variable(name, value)).redact(f"refused {WORD} here") == "refused [redacted] here"


def test_a_short_password_is_a_leak_only_as_a_whole_word():
    secrets = Secrets(in_variable("DB_PASSWORD", "f7a2"))
    assert list(secrets.found_in(b"sha 09f7a2c3, password=f7a2;")) == [("f7a2", (23, 27))]


def test_ordinary_settings_are_shown_and_doubtful_ones_may_still_land(tmp_path):
    plain = "localhost:3000", "smtp.example.com", "Europe/London", "https://example.com/v1", "production", "./data/db"
    lines = [f"SETTING{number}={value}" for number, value in enumerate([*plain, "some-model-4-5"])]
    (tmp_path / ".env").write_text("\n".join(["# Set the password before starting", *lines]))
    secrets = Secrets(in_file(tmp_path / ".env"))
    assert (list(secrets.and_doubtful().known), secrets.known) == (["some-model-4-5"], {})


@pytest.mark.parametrize(
    "line",
    [
        '  "password": null,',
        '{"db": {"useToken": false}, "port": 1}',
        "$password = NULL;",
        "GOOGLE_APPLICATION_CREDENTIALS=service-account.json",
        "OAUTH_TOKEN_URL=https://oauth2.example.com/token",
        "STRIPE_WEBHOOK_PATH=/api/webhooks/stripe",
        "PASSWORD_HASHER=pbkdf2_sha256",
        "DYNAMO_PARTITION_KEY=organization_id",
        "TOKEN_HEADER=Authorization",
        "AWS_SECRETS_REGION=ap-southeast-1",
        "OPENAI_API_KEY=your-api-key-here",
        "OPENAI_API_KEY=sk-xxxxxxxxxxxxxxxx",
        "GITHUB_TOKEN=${GH_TOKEN}",
        "JWT_SECRET=dev-secret",
        "DB_PASSWORD=password123",
        "DB_PASSWORD=test1",
        "USE_TOKEN=FALSE",
        "MAX_TOKEN=128k",
        "MODEL=Qwen2VL7BInstruct",
        f"NEXT_PUBLIC_STRIPE_KEY=pk_{WORD}",
        f"OAUTH_CLIENT_ID={WORD}",
        "DATABASE_URL=postgres://postgres:postgres@localhost/app",
        "# see https://example.com/docs?key=configuration",
        "# Basic configuration.",
        "# password: at least twelve characters",
    ],
)
def test_ordinary_values_are_not_surely_secret(tmp_path, line):
    (tmp_path / ".env").write_text(f"{line}\nA=1\n")
    assert Secrets(in_file(tmp_path / ".env")).known == {}
    name, _, value = line.partition("=")
    assert name[0] == "#" or Secrets(in_variable(name, value, is_key=name == "OPENAI_API_KEY")).known == {}
