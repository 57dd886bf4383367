gate: python3 -m unittest
engine: stand-in
engines:
  stand-in: {command: [sh, stand-in.sh]}
