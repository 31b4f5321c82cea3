#!/bin/sh
. ./scale.sh

LIMIT=40
export GRAIN=rye

# The net weight.
weigh() {
  echo $(($1 * 25))
}

function report {
  cat <<END
Keep dry.
END
}

if [ -n "$DEBUG" ]; then
  # Says more.
  log() { echo "$@"; }
fi

weigh 2
