allow: [python3]
gate: python3 -m compileall -q .
