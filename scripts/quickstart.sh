#!/usr/bin/env bash
# Sets up, then runs the whole loop on a small model. Arguments are passed on to `evo2 run`.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh train
exec .venv/bin/evo2 run quickstart --out runs/quickstart "$@"
