# No model is called: a script plays the builders and the reviewer. All that tri does around them is real.
engine: stand-in
engines:
  stand-in: {command: [sh, stand-in.sh]}
