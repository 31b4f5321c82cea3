#!/usr/bin/env bash
# Train a neural chunker into WORK/NAME. Each step resumes if it is run again.
# Usage: recipes/chunker.sh WORK [shipped | larger | paper]
#   shipped  the model in the package: about 5 minutes of one CPU core, after the downloads
#   larger   the line model on all the data, for a GPU
#   paper    SemChunk-C's recipe in the 17m shape, with and without pretraining, for a GPU
set -euo pipefail
work=${1:?usage: recipes/chunker.sh WORK [shipped | larger | paper]}
data=$work/data

if [ ! -e "$data/complete" ]; then
  python "$(dirname "$0")/chunker_data.py" "$work/trees" "$work/reserved" "$data"
  touch "$data/complete"
fi
seamline train label "$data/validation" -o "$work/validation.jsonl"

fit() {
  local name=$1 part=$2
  shift 2
  seamline train label "$data/$part" -o "$work/$part.jsonl"
  seamline train fit "$work/$part.jsonl" -o "$work/$name-run" "$@"
  seamline train export "$work/$name-run" -o "$work/$name" --validate "$work/validation.jsonl"
}

case ${2:-shipped} in
  shipped)
    fit shipped sample --by lines --shape mini --vocabulary 2048 --window 256 --batch 4 \
      --steps 2450 --rate 2.5e-3 --dropout 0 --copies 1
    ;;
  larger)
    fit larger train --by lines --shape small --batch 32 --steps 5000 --rate 1.5e-3 --copies 4
    ;;
  paper)
    tokens=(--by tokens --window 2048 --batch 12 --steps 3000 --rate 7e-4 --second-rate 4e-4)
    seamline train pretrain "$data/train" "$data/prose" -o "$work/base" --batch 32 --steps 5000
    fit paper-pretrained train --base "$work/base" "${tokens[@]}"
    fit paper-scratch train --shape 17m "${tokens[@]}"
    ;;
  *)
    echo "unknown recipe $2: choose shipped, larger or paper" >&2
    exit 2
    ;;
esac
