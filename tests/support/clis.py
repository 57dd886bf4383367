"""Points the agents' real CLIs at the scripted model, and at nothing else."""

import json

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


def install_more_clis(url, home, bin_folder):
    """Add Gemini CLI and opencode to what `install_clis` has set up, and return the variables that they need."""
    for name in ("gemini", "opencode"):
        (bin_folder / name).symlink_to(tool(name))
    gemini = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "maxAttempts": 1},
        "model": {"name": "gemini-2.5-pro"},
    }
    priced = {"cost": {"input": 1, "output": 1, "cache_read": 1, "cache_write": 1}}  # a dollar for a million tokens
    provider = {"options": {"baseURL": f"{url}/opencode"}, "models": {"scripted": priced}}
    opencode = {"model": "anthropic/scripted", "enabled_providers": ["anthropic"], "provider": {"anthropic": provider}}
    for name, settings in ((".gemini/settings.json", gemini), (".config/opencode/opencode.json", opencode)):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(json.dumps(settings))
    return {
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": "dummy-key-for-gemini",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    }
