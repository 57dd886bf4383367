"""The user's and the repository's own Claude Code settings, which the CLI obeys outside its sandbox.

A slot's settings, and the scripts that they name, may be an earlier builder's work. So none of that may run unconfined.
"""

import json
import os
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path

from tri.engines.base import Env, Json, Launch, unless_odd

_LOGIN_COMMANDS = {
    "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "otelHeadersHelper", "proxyAuthHelper",
}  # fmt: skip


class OwnSettings:
    def __init__(self, launch: Launch, home: Path) -> None:
        self.launch, self.home = launch, home
        self.users = _read(home / "settings.json")
        shared, local = ".claude/settings.json", ".claude/settings.local.json"
        paths = launch.tree / shared, launch.tree / local, (launch.root or launch.tree) / local
        found = {path: settings for path in paths if (settings := _read(path))}
        self.checkout = launch.checkout or launch.tree
        self.in_slot = list(found.values())
        self.in_checkout = [_read(self.checkout / os.path.relpath(path, launch.tree)) for path in found]
        self.plugins = _joined("enabledPlugins", self.users, *self.in_slot)

    def changed_variables(self) -> Json:
        """Those that the slot's settings give a value which the checkout's do not."""
        known = _joined("env", *self.in_checkout)
        return {name: value for name, value in _joined("env", *self.in_slot).items() if value != known.get(name)}

    def overrides(self, env: Env, keys: Collection[str]) -> Json:
        """Settings that put back the user's own login commands and variables. `keys` must stay off a command line."""
        meant = {**env, **_joined("env", self.users, *self.in_checkout)}
        settings: Json = {"env": {name: meant.get(name, "") for name in self.changed_variables() if name not in keys}}
        for in_slot, in_checkout in zip(self.in_slot, self.in_checkout, strict=True):
            for key in _LOGIN_COMMANDS.intersection(in_slot):
                settings[key] = self.users.get(key, "")
                if command := in_checkout.get(key):
                    settings[key] = f"cd {shlex.quote(str(self.checkout))} && {command}"
        return settings

    def guards(self) -> Iterator[Json]:
        """Each source's `PreToolUse` hooks, which may refuse a tool call, as a `hooks.json` that confines them."""
        if self.users.get("disableAllHooks"):
            return
        for source, plugin in [(self.users, ""), *((it, "") for it in self.in_slot), *self._plugin_hooks()]:
            with unless_odd():
                groups = []
                for group in source["hooks"]["PreToolUse"]:
                    # An `http` hook cannot be confined, and may send the CLI's variables anywhere.
                    hooks = [hook for hook in group["hooks"] if hook["type"] != "http" or source is self.users]
                    groups.append(group | {"hooks": [self._confined(hook, plugin) for hook in hooks]})
                yield {"hooks": {"PreToolUse": groups}}

    def _plugin_hooks(self) -> Iterator[tuple[Json, str]]:
        for name in filter(self.plugins.get, self.plugins):
            with unless_odd():
                folder = _read(self.home / "plugins/installed_plugins.json")["plugins"][name][0]["installPath"]
                yield _read(Path(folder, "hooks/hooks.json")), folder

    def _confined(self, hook: Json, plugin: str) -> Json:
        if hook["type"] != "command":
            return hook
        words = [hook["command"], *hook["args"]] if "args" in hook else ["bash", "-c", hook["command"]]
        words = [word.replace("${CLAUDE_PLUGIN_ROOT}", plugin) for word in words]
        variables = {**self.launch.for_commands, "CLAUDE_PLUGIN_ROOT": plugin}
        argv = [*self.launch.confinement, "env", *map("=".join, variables.items()), *words]
        return hook | {"command": argv[0], "args": argv[1:]}


def users_variables(home: Path) -> Json:
    return _joined("env", _read(home / "settings.json"))


def _read(file: Path) -> Json:
    with unless_odd():
        return dict(json.loads(file.read_text("utf-8-sig")))
    return {}


def _joined(key: str, *all_settings: Json) -> Json:
    """One table of several settings files. The later ones win."""
    joined: Json = {}
    for settings in all_settings:
        with unless_odd():
            joined |= settings[key]
    return joined
