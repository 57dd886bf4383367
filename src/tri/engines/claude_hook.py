"""The hook that holds Claude Code's editing tools to the sandbox's policy, since its sandbox holds only commands.

It is run as a script, with the policy's rights as its argument, and imports nothing of tri's so that it starts fast.
"""

import json
import os
import sys


def may_write(path: str, rights: dict[str, str]) -> bool:
    """The innermost listed path decides."""
    place = os.path.realpath(path)
    while place not in rights and place != "/":
        place = os.path.dirname(place)
    return rights.get(place) == "write"


def main() -> None:
    event = json.load(sys.stdin)
    name, given = event["hook_event_name"], event["tool_input"]
    path = os.path.join(event["cwd"], os.path.expanduser(given.get("file_path") or given["notebook_path"]))
    allowed = may_write(path, json.loads(sys.argv[1]))
    if name == "PermissionRequest" and allowed:
        print(json.dumps({"hookSpecificOutput": {"hookEventName": name, "decision": {"behavior": "allow"}}}))
    elif name == "PreToolUse" and not allowed:
        decision = {"permissionDecision": "deny", "permissionDecisionReason": f"{path} is read-only in this sandbox."}
        print(json.dumps({"hookSpecificOutput": {"hookEventName": name, **decision}}))


if __name__ == "__main__":
    main()
