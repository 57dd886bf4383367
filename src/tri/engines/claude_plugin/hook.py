"""The hook that holds Claude Code's editing tools to the policy in `TRI_RIGHTS`, as its sandbox holds only commands.

It approves the edits that Claude would ask about, such as `.npmrc`. It refuses those outside the policy, which
full-auto or a rule of the user's would allow without asking. It imports nothing of tri's, so that it starts fast.
"""

import json
import os
import sys

event, rights = json.load(sys.stdin), json.loads(os.environ["TRI_RIGHTS"])
name, given = event["hook_event_name"], event["tool_input"]
path = os.path.join(event["cwd"], os.path.expanduser(given.get("file_path") or given["notebook_path"]))
place = os.path.realpath(path)
while place not in rights and place != "/":  # the innermost listed path decides
    place = os.path.dirname(place)

if name == "PermissionRequest" and rights.get(place) == "write":
    print(json.dumps({"hookSpecificOutput": {"hookEventName": name, "decision": {"behavior": "allow"}}}))
elif name == "PreToolUse" and rights.get(place) in ("read", "hidden"):
    decision = {"permissionDecision": "deny", "permissionDecisionReason": f"{path} is read-only for this task."}
    print(json.dumps({"hookSpecificOutput": {"hookEventName": name, **decision}}))
