import random
import string

import pytest

from lockedroom.cases.screening.rules import find_secrets


def made_up(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def found(text):
    spans = find_secrets(text.encode(), "a.txt", guess=True, values=())
    return {text[start:end] for start, end in spans}


@pytest.mark.parametrize(
    ("prefix", "length"),
    {
        "sk-ant-api03-": 95,
        "sk-proj-": 156,
        "sk-or-v1-": 64,
        "sk-": 48,
        "gsk_": 52,
        "hf_": 34,
        "AIza": 35,
        "ghs_": 36,
        "github_pat_": 82,
        "glpat-": 20,
        "npm_": 36,
        "pypi-AgEIcHlwaS5vcmc": 150,
        "sk_live_": 99,
        "xoxb-1234567890-1234567890-": 24,
    }.items(),
)
def test_token_is_found_whole(prefix, length):
    token = prefix + made_up(length)
    assert found(f"run({token}, 1)") == {token}


@pytest.mark.parametrize(
    "line",
    [
        "aws_secret_access_key = {}",
        '"clientSecret": "{}",',
        r"{{\"password\": \"{}\"}}",
        "DB_PASSWORD_PROD={}\n",
        "api_key: str = '{}'",
        "env['AUTH_TOKEN'] = '{}'",
        "curl -H 'Authorization: Bearer {}'",
    ],
)
@pytest.mark.parametrize("value", [made_up(40), made_up(32, "0123456789abcdef")])
def test_random_value_with_a_secret_name_is_found(line, value):
    assert found(line.format(value)) == {value}


@pytest.mark.parametrize(
    "line",
    [
        "token = self.get_access_token_v2",
        "secret = base64.b64encode(raw)",
        "password = 'your-password-here'",
        "api_key = '${OPENAI_API_KEY}'",
        f"token_id = '{made_up(32)}'",
        "ghp_" + "x" * 36,
        "AKIA" + "IOSFODNN7EXAMPLE",
        "https://user:long%20password@example.org",
        "'-----BEGIN PRIVATE" + " KEY-----' + body + '-----END PRIVATE KEY-----'",
    ],
)
def test_code_and_stand_ins_are_not_secrets(line):
    assert not found(line)
