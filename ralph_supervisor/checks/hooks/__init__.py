"""Code that is copied into a check's scratch folder, and runs inside the project's test runner.

It finds `request.json` beside it, and writes to `out/` one line of JSON for each outcome:
`[file, names, outcome, error]`. A file with no names stands for its loading. The name of
the report begins with that of the step, which is in RALPH_STEP.
"""
