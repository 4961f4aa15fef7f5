import random
import re
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.secrets import generated, removed_whole
from skillmem.firewall import secrets
from skillmem.firewall.secrets import SECRETS, scrub

ALPHABETS = {"": string.ascii_letters, "A": string.ascii_uppercase, "x": "abcdef"}


def fill(template, seed=0):
    """The template with its `{24}` slots filled at random, and what went into them."""
    rng, pieces = random.Random(seed), []

    def piece(match):
        pieces.append("".join(rng.choices(ALPHABETS[match[2]] + string.digits, k=int(match[1]))))
        return pieces[-1]

    return re.sub(r"\{(\d+)([Ax]?)\}", piece, template), pieces


@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret.kind)
@pytest.mark.parametrize("around", ["%s", "İstanbul notes: see\n%s\nand retry.", '{"note": "%s"}'])
def test_each_sample_is_removed_and_named(secret, around):
    for seed in range(10):
        sample, pieces = fill(secret.sample, seed)
        result = scrub(around % sample)
        assert secret.kind in result.removed
        assert not any(piece in result.text for piece in pieces)
        assert result.text.startswith(around.partition("%s")[0])
        assert result.text.endswith(around.partition("%s")[2])
        assert scrub(result.text) == secrets.Scrubbed(result.text, ())


@pytest.mark.parametrize(
    "template",
    [
        "DB_PASSWORD={10}",
        "export PGPASSWORD='{10}'",
        "DB_PASS=7{9}",
        '{"password": "{10}"}',
        '{\\"password\\": \\"{10}\\"}',
        "password: 7{9}",
        "db:\n  password: swordfish\n  port: 5432",
        'API_KEY = "abc123def456"',
        "JWT_SECRET=correct-horse-battery",
        "**Password:** 7{9}",
        "config['password'] = '{10}'",
        'password: str = "{10}"',
        "<password>7{10}</password>",
        "Server=db;User Id=sa;Pwd=7{10};Encrypt=true",
        "psql --password 7{10}",
        *("API Key: {24}", "the api key is {24}", "Secret Access Key: {40}", "use this token 7{24}"),
        *("machine a.example\n  login bob\n  password 7{10}", "password: >-\n  7{10}", 'const apiKey =\n  "{24}";'),
        *('API_KEY = (\n    "{24}"\n)', 'static API_KEY: &str = "{24}";', 'password: str | None = "{10}"'),
        *('password: SecretStr = SecretStr("{10}")', 'char password[] = "{10}";', '#define WIFI_PASSWORD "7{10}"'),
        *('storePassword "7{10}"', "<key>APIKey</key>\n<string>{24}</string>", "password\xa0=\xa07{10}"),
        *("GITHUB_PAT={24}", "API_KEYS={24},{24}", 'psk="{12}"', "DB_PASSWORD_SHOP=Aa7{8}", "app:{12}@tcp(db)/app"),
        *("mongosh -u admin -p 7{10}", "echo {24} | docker login -u ci --password-stdin", "sqlplus app/{12}@db"),
        *("smtp.login('bob', '7{10}')", "IDENTIFIED WITH caching_sha2_password BY '{10}'"),
        "The password for the staging database is 7{10}.",
        "Пароль от базы: 7{10}",
        "CREATE USER app WITH PASSWORD '{10}';",
        "machine ci.example login bob password 7{10}",
        "redis://:{16}@cache.example:6379",
        "postgres://app:{6}@{6}@db.example/app",
        "aws_secret_access_key = {20}/{19}",
        "client_secret={32}&grant_type=client_credentials",
        'apiKey: "{32x}"',
        "X-Api-Key: {32}",
        "deploy --token {32}",
        "SECRET_KEY_BASE={64x}",
        "SECRET_KEY = 'django-insecure-{8}(!{8}$({8}%{8}'",
        "DB_PASSWORD={5};{5}&{5},{5}<{5}\n",
        "user: admin, pass: 7{9}",
        'variable "db_password" {\n  default = "{12}"\n}',
        'conn.setPassword("{12}");',
        "requirepass 7{12}",
        "aws configure set aws_secret_access_key {40}",
        "| password | 7{10} |",
        "Set-Cookie: connect.sid=s%3A{32}.{20}; Path=/",
        "curl -b 'theme=dark; session={32}' https://app.example",
        "PHPSESSID={26}",
        "ACCESS_TOKEN={150}.{150}.{150}",
        "MAPS_KEY={32}",
        "//packages.example/:_authToken={36}",
        "https://api.example/v1?access_token={30}&page=2",
        "AccountName=a;AccountKey={86}==;EndpointSuffix=x",
        '"-----BEGIN PRIVATE' + " KEY-----\\n{64}\\n{30}\\n-----END PRIVATE" + ' KEY-----\\n"',
        "-----BEGIN RSA PRIVATE" + " KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES,{16x}\n\n{64}\n{20}",
    ],
)
def test_a_value_is_found_by_its_name_or_place(template):
    for seed in range(10):
        text, pieces = fill(template, seed)
        result = scrub(text)
        assert result.removed
        assert not any(piece in result.text for piece in pieces), text
        assert not scrub(result.text).removed


@pytest.mark.parametrize(
    "text",
    [
        "token = get_token()",
        "password: ${DB_PASSWORD}",
        "DB_PASSWORD=$(vault read db)",
        'password = "{{ db_password }}"',
        "api_key=os.environ['API_KEY']",
        "api_key = settings.OPENAI_API_KEY",
        "def login(password: str, token: Optional[str] = None): ...",
        "connect(password=password, token=access_token)",
        "password = form.password2",
        "if password == confirmation: pass",
        "API_KEY=<your key>",
        "API_KEY=your-api-key-goes-here-123",
        "password: ********",
        "postgres://user:password@localhost:5432/app",
        "https://example.com:8443/users/@ann",
        "Authorization: Bearer $TOKEN",
        "Bearer authentication is described in the manual.",
        "The password is stored in the vault, and the token is short-lived.",
        "max_tokens: 4096, token: 12",
        "cache_key = 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "sha256:6cb1410f6b9a12bdab20694f104a4898f799aeabd29b75a07eed6dff99476bd4",
        "PASSWORD_FILE=/run/secrets/db",
        "password_encryption = scram-sha-256",
        "tests pass: 120/120",
        "fastcgi_pass 127.0.0.1:9000;",
        "fastcgi_pass unix:/run/php/php8.2-fpm.sock;",
        "proxy_pass http://app2:8000;",
        "gcc app.c -lmysqlclient -pthread",
        "docker run --name mysql -p3306:3306 mysql:8",
        "find /var/lib/mysql -print0",
        "cat /etc/passwd 2>/dev/null",
        "grep root /etc/passwd:1:root",
        "S3_KEY=exports/2024/q1/report.parquet",
        "S3_KEY=uploads/9fceb02d0ae598e95dc970b7/a.png",
        "CACHE_KEY=v2-deps-9fceb02d0ae598e95dc970b7",
        "existingSecret: postgres-creds-v2",
        "secretName: shop-2024\nsecret: shop-tls-2024",
        "passwordSecretKey: postgres-password",
        "Fix forgot password PROJ-1234",
        "Reset password: PROJ-1234",
        "The password reset flow broke in v2.3.1, and the token is base64-encoded.",
        "Change the password to 12 characters, or the password is 8-character junk.",
        "PASSWORD_RESET_TIMEOUT=259200",
        "TOKEN_URL=https://auth.example/oauth2/token",
        "PWD=/home/dev/app2",
        "POSTGRES_PASSWORD=postgres",
        '{"password": "Enter your password", "token": "The token of the bot"}',
        "password: hashedPassword2,",
        "password = bcrypt.hashpw(raw, salt)",
        "session_id: 3f2a9c1e-77b4-4e0a-9d55-0c1b2a3d4e5f",
        "--- PASS: TestParse2 (0.00s)",
        "docker login --password-stdin registry2",
        "redirect(reverse('password', 'reset2'))",
        "page_token=CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA",
        "pip install sk-learn-extra-utilities-package",
        "A key file starts with -----BEGIN PRIVATE" + " KEY----- and is never committed.",
    ],
)
def test_code_placeholders_and_prose_are_left_alone(text):
    assert scrub(text) == secrets.Scrubbed(text, ())


def test_generated_secrets_are_removed_whole():
    cases = [(text, secret) for _, text, secret in generated(seed=1)]
    assert sum(removed_whole(*case) for case in cases) >= 0.99 * len(cases)


def test_a_cut_off_key_does_not_take_the_prose_after_it():
    text, _ = fill("-----BEGIN OPENSSH PRIVATE" + " KEY-----\n{70}\n{33}\n\nThen restart sshd.")
    assert scrub(text).text == "[redacted: private key]\n\nThen restart sshd."


def test_without_its_pattern_a_token_would_be_kept(monkeypatch):
    text, _ = fill("use ghp_{36}")
    assert scrub(text).text == "use [redacted: GitHub token]"
    monkeypatch.setattr(secrets, "SECRETS", ())
    assert scrub(text).text == text


FRAGMENTS = [fill(secret.sample)[0] for secret in SECRETS] + ["password", "token", "://", *"=:@\"' \n]\ud800"]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join))
def test_scrubbing_twice_changes_nothing_more(text):
    once = scrub(text).text
    assert scrub(once).text == once


@pytest.mark.parametrize("password", ["@Winter2024", "!Summer24", "Winter(2024)"])
def test_a_chosen_password_is_not_taken_for_a_variable(password):
    assert scrub(f"DB_PASSWORD={password}").text == "DB_PASSWORD=[redacted: password]"


@pytest.mark.parametrize(
    "text",
    [
        *("API key: required", "The API key is stored in 1Password", "public key: ssh-ed25519", "password: bcrypt"),
        *('"password":\n  "type2": 1', "password: |\n  ${PASSWORD}", "mongo -p 27017:27017"),
        *("echo $TOKEN | docker login --password-stdin", "auth=('user', 'pass')", "vault login -method=oidc"),
        *("KEY_PATTERN=a1b2c3d4e5f6a7b8c9", "password: str = Field(min_length=8)", "the password is base64-encoded"),
    ],
)
def test_what_only_looks_like_those_forms_is_left_alone(text):
    assert scrub(text).text == text
