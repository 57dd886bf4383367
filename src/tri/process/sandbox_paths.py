"""Where the usual tools keep their caches, and where credentials are kept."""

import os
from collections.abc import Iterator, Mapping
from glob import glob
from pathlib import Path

from tri.engines import BUILT_IN
from tri.engines.policy import Rights, made, real

# These tools keep scripts and settings beside their caches, so only some of their folders are writable.
_GRADLE = ("caches", "wrapper", "daemon", "native", "jdks", "workers", "notifications", "android", ".tmp")
_SBT = ("boot", "preloaded", "1.0/zinc", "1.0/staging", "1.0/server")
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
    **{f".gradle/{name}": "*.gradle*" for name in _GRADLE},
    ".ivy2": "build.sbt",
    **{f".sbt/{name}": "build.sbt" for name in _SBT},
    ".nuget/packages": None,
    ".pub-cache": "pubspec.yaml",
    ".ccache": None,
}
# Variables that move a cache, and the folders under each that the tool writes.
_MOVED_CACHES = {
    "GOPATH": ("pkg/mod", "pkg/sumdb"),  # GOPATH may be a checkout, with source of its own in `pkg`
    "CARGO_HOME": ("registry", "git"),
    "GRADLE_USER_HOME": _GRADLE,
    "PNPM_HOME": ("store",),
    **dict.fromkeys(
        (
            "XDG_CACHE_HOME", "UV_CACHE_DIR", "PIP_CACHE_DIR", "POETRY_CACHE_DIR", "PRE_COMMIT_HOME", "GOCACHE",
            "GOMODCACHE", "npm_config_cache", "NPM_CONFIG_CACHE", "npm_config_store_dir", "YARN_CACHE_FOLDER",
            "NUGET_PACKAGES", "CCACHE_DIR", "SCCACHE_DIR", "DENO_DIR",
        ),
        (".",),
    ),
}  # fmt: skip
# What a cache may hold that is no package, and that the user's own shell or tools run. It stays read-only.
_RUN_LATER = ("bin", "global_packages", "ccache.conf", "nvim", "zsh", "oh-my-zsh", "gitstatus", "p10k-*", *BUILT_IN)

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
    "SSH_AUTH_SOCK", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_CLIENT_SECRET",
    "ARM_CLIENT_SECRET", "GITLAB_TOKEN", "CI_JOB_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "ACTIONS_RUNTIME_TOKEN",
)  # fmt: skip


def caches(home: str, projects: set[Path], env: Mapping[str, str]) -> Rights:
    """Makes those that the projects in these folders are likely to need."""
    folders = []
    for name, sign in _CACHES.items():
        is_needed = sign and any(glob(sign, root_dir=project, include_hidden=True) for project in projects)
        folders.append(made(f"{home}/{name}") if is_needed else real(f"{home}/{name}"))
    for variable, parts in _MOVED_CACHES.items():
        if os.path.isabs(base := env.get(variable, "").partition(os.pathsep)[0]):
            folders += [made(f"{base}/{part}") for part in parts]
    rights: Rights = dict.fromkeys(folders, "write")
    for folder in filter(os.path.isdir, folders):
        for path in (f"{folder}/{name}" for pattern in _RUN_LATER for name in glob(pattern, root_dir=folder)):
            if not os.path.islink(path):  # a builder may have made it, to have a hidden file shown
                rights[path] = "read"
    return rights


def credentials(home: str, env: Mapping[str, str], shown: tuple[str, ...]) -> Iterator[str]:
    """`shown` names the variables that the user lets through, along with what they point to."""
    yield from (f"{home}/{name}" for name in _CREDENTIALS)
    if config := env.get("XDG_CONFIG_HOME"):
        yield from (name.replace(".config", config, 1) for name in _CREDENTIALS if name.startswith(".config/"))
    if runtime := env.get("XDG_RUNTIME_DIR"):
        yield from (f"{runtime}/{name}" for name in _AGENTS)
    for variable in _MOVED_CREDENTIALS:
        if variable not in shown:
            yield from filter(os.path.isabs, env.get(variable, "").split(os.pathsep))


def scratch_variables(env: Mapping[str, str]) -> dict[str, str]:
    """`uvx` takes a lock beside the user's installed tools, which must stay read-only."""
    return {"UV_TOOL_DIR": os.path.join(env.get("TMPDIR") or "/tmp", "uv-tools")}
