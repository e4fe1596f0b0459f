#!/usr/bin/env bash
# Makes .venv with evo2 and the given extras, and installs bubblewrap if that needs no password.
set -euo pipefail
cd "$(dirname "$0")/.."
extras=${1:-train}

if ! command -v bwrap >/dev/null; then
  as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo -n)
  echo "Installing bubblewrap, the sandbox."
  if ! { "${as_root[@]}" apt-get update -qq && "${as_root[@]}" apt-get install -y -qq bubblewrap; } >/dev/null 2>&1; then
    echo "Install bubblewrap with one of these, then run this script again:" >&2
    echo "  sudo apt install bubblewrap" >&2
    echo "  sudo dnf install bubblewrap" >&2
    echo "  conda install -c conda-forge bubblewrap" >&2
    exit 1
  fi
fi

if [ ! -x .venv/bin/pip ]; then
  python=${PYTHON:-python3}
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "evo2 needs Python 3.11 or later. Name one in PYTHON." >&2
    exit 1
  fi
  "$python" -m venv .venv
fi

stamp=".venv/installed-$extras-$(cat pyproject.toml constraints.txt | cksum | cut -d' ' -f1)"
if [ ! -e "$stamp" ]; then
  echo "Installing evo2[$extras] into .venv."
  .venv/bin/pip install --quiet --constraint constraints.txt --editable ".[$extras]"
  touch "$stamp"
fi
