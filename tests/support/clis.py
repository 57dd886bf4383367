"""Points the real Claude Code and Codex CLIs at the scripted model, and at nothing else."""

from support.tools import tool

CLAUDE_KEY = "sk-ant-dummy-key-for-claude"
CODEX_KEY = "sk-dummy-key-for-codex"

_CODEX_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "CODEX_API_KEY"
"""


def install_clis(url, home, bin_folder):
    """Link both CLIs into `bin_folder`, configure them in `home`, and return the variables that they need."""
    for name in ("claude", "codex", "node"):
        (bin_folder / name).symlink_to(tool(name))
    for name in (".claude", ".codex"):
        (home / name).mkdir()
    (home / ".codex/config.toml").write_text(_CODEX_CONFIG.format(url=url))
    return {
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": CLAUDE_KEY,
        "DISABLE_TELEMETRY": "1",
        "DISABLE_AUTOUPDATER": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CODEX_HOME": str(home / ".codex"),
        "CODEX_API_KEY": CODEX_KEY,
        "HTTPS_PROXY": url,  # which forwards nothing, so no request leaves the machine
        "NO_PROXY": "127.0.0.1,localhost",
    }
