"""Where the usual tools keep their caches, and where credentials are kept."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

# Under the home folder. One that is missing is made if the project has the file beside it: a confined tool could not.
_CACHES = {
    ".cache": "*",  # uv, pip, Poetry, Go's builds, pre-commit, Deno, Playwright and most others
    "Library/Caches": None,
    ".npm": "package.json",
    ".local/share/pnpm/store": "pnpm-lock.yaml",
    "Library/pnpm/store": None,
    ".pnpm-store": None,
    ".yarn/berry": ".yarnrc.yml",
    ".bun/install/cache": "bun.lock",
    "go/pkg": "go.mod",
    ".cargo/registry": "Cargo.toml",
    ".cargo/git": "Cargo.toml",
    ".m2/repository": "pom.xml",
    ".m2/wrapper": "mvnw",
    ".gradle": "*.gradle*",
    ".ivy2": "build.sbt",
    ".sbt": "build.sbt",
    ".nuget/packages": None,
    ".pub-cache": "pubspec.yaml",
    ".ccache": None,
}
# Variables that move a cache, and the folders under each that the tool writes.
_MOVED_CACHES = {
    "GOPATH": ("pkg/mod", "pkg/sumdb"),  # GOPATH may be a checkout, with source of its own in `pkg`
    "CARGO_HOME": ("registry", "git"),
    "PNPM_HOME": ("store",),
    **dict.fromkeys(
        (
            "XDG_CACHE_HOME", "UV_CACHE_DIR", "PIP_CACHE_DIR", "POETRY_CACHE_DIR", "PRE_COMMIT_HOME", "GOCACHE",
            "GOMODCACHE", "npm_config_cache", "NPM_CONFIG_CACHE", "npm_config_store_dir", "YARN_CACHE_FOLDER",
            "GRADLE_USER_HOME", "NUGET_PACKAGES", "CCACHE_DIR", "SCCACHE_DIR", "DENO_DIR",
        ),
        (".",),
    ),
}  # fmt: skip

# Under the home folder. Package registries' tokens are not here, since a build may need them.
_CREDENTIALS = (
    ".ssh", ".gnupg", ".local/share/keyrings",
    ".aws", ".azure", ".config/gcloud", ".kube", ".docker/config.json", ".terraform.d/credentials.tfrc.json",
    ".vault-token", ".oci", ".config/doctl",
    ".config/gh", ".config/glab-cli", ".config/hub", ".git-credentials", ".config/git/credentials", ".netrc",
    ".cache/git/credential",
)  # fmt: skip
# Under XDG_RUNTIME_DIR: agents that hand out credentials, and the service manager, which starts anything unconfined.
_AGENTS = ("bus", "keyring", "gnupg", "gcr", "systemd")
# Variables that name a file or folder of credentials.
_MOVED_CREDENTIALS = (
    "SSH_AUTH_SOCK", "GNUPGHOME", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AZURE_CONFIG_DIR",
    "GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG", "KUBECONFIG", "GH_CONFIG_DIR",
)  # fmt: skip
CREDENTIAL_VARIABLES = (
    "SSH_AUTH_SOCK",
    "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_CLIENT_SECRET", "ARM_CLIENT_SECRET",
    "GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITLAB_TOKEN", "CI_JOB_TOKEN",
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "ACTIONS_RUNTIME_TOKEN",
)  # fmt: skip


def caches(home: Path, root: Path, project: str, env: Mapping[str, str]) -> Iterator[Path]:
    """Makes those that the repository at `root`, or its folder `project`, is likely to need."""
    for name, sign in _CACHES.items():
        if sign and any([*root.glob(sign), *(root / project).glob(sign)]):
            make(home / name)
        yield home / name
    for variable, names in _MOVED_CACHES.items():
        base = Path(env.get(variable, "").partition(os.pathsep)[0])
        for name in names if base.is_absolute() else ():
            make(base / name)
            yield base / name


def credentials(home: Path, env: Mapping[str, str], shown: tuple[str, ...]) -> Iterator[Path]:
    """`shown` names the variables that the user lets through, along with what they point to."""
    yield from (home / name for name in _CREDENTIALS)
    if config := env.get("XDG_CONFIG_HOME"):
        yield from (Path(config, name.removeprefix(".config/")) for name in _CREDENTIALS if name.startswith(".config/"))
    if runtime := env.get("XDG_RUNTIME_DIR"):
        yield from (Path(runtime, name) for name in _AGENTS)
    for variable in _MOVED_CREDENTIALS:
        if variable not in shown:
            yield from (Path(entry) for entry in env.get(variable, "").split(os.pathsep) if os.path.isabs(entry))


def scratch_variables(env: Mapping[str, str]) -> dict[str, str]:
    """`uvx` takes a lock beside the user's installed tools, which must stay read-only."""
    return {"UV_TOOL_DIR": os.path.join(env.get("TMPDIR") or "/tmp", "uv-tools")}


def make(folder: Path) -> None:
    with contextlib.suppress(OSError):  # it may be a file, or the home may be read-only
        folder.mkdir(parents=True, exist_ok=True)
