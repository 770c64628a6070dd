#!/usr/bin/env bash
# Installs lockedroom as a user would, from a wheel and from a git URL, and runs it from elsewhere.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${PYTHON:-python3}" -m venv env
env/bin/pip wheel --quiet --no-deps --wheel-dir dist "$checkout"
for source in dist/*.whl "git+file://$checkout"; do
  env/bin/pip install --quiet --constraint "$checkout/constraints.txt" "$source"
  env/bin/lockedroom --version
  env/bin/lockedroom investigate thornwood | grep "It matches the answer key"
  env/bin/lockedroom report traces/*.jsonl --out page.html
  { env/bin/lockedroom mcp thornwood 2>&1 || true; } | grep --fixed-strings "pip install '.[mcp]'"
  test -f env/lib/python*/site-packages/lockedroom/py.typed
  env/bin/pip uninstall --quiet --yes lockedroom
  rm -r traces
done
