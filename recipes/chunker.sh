#!/usr/bin/env bash
# Train neural chunkers into WORK. Each step resumes if it is run again.
# Usage: recipes/chunker.sh WORK [shipped | paper]
#   shipped  the model in the package: about 40 minutes of one CPU core, after the downloads
#   paper    SemChunk-C's recipe in the 17m shape, with and without pretraining: about two hours
set -euo pipefail
work=${1:?usage: recipes/chunker.sh WORK [shipped | paper]}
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
    fit shipped train --by lines --shape mini --window 256 --batch 4 --steps 12000 --rate 2e-3 \
      --dropout 0 --copies 2
    ;;
  paper)
    tokens=(--by tokens --window 512 --batch 2 --steps 1500 --rate 5e-4 --second-rate 3e-4 --dropout 0)
    seamline train pretrain "$data/sample" "$data/prose" -o "$work/base" --window 256 --batch 4 \
      --steps 2400 --rate 7e-4
    fit paper-pretrained sample --base "$work/base" "${tokens[@]}"
    fit paper-scratch sample --shape 17m "${tokens[@]}"
    ;;
  *)
    echo "unknown recipe $2: choose shipped or paper" >&2
    exit 2
    ;;
esac
