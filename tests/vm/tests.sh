#!/usr/bin/env bash
# usage: tests.sh BUILD_FOLDER
# The tests that need protection keys, those of what differs between kernels, and the red-team matrix.
set -euo pipefail
readonly build=$1
readonly chosen=(KeyGadgets Secrets RedteamGuard Surroundings.Nothing Rights EndsWith Doctor.Passes
  Fixture/Refused 'Transparent.*/(after_main_thread|thread_exits|exec_state|proc_self|spawn)$')

# Without keys, the tests of them would be skipped.
"$build/bin/tandem" doctor | tee /dev/stderr | grep -c '^ok *protection-keys' >/dev/null
status=0
ctest --test-dir "$build" --parallel 2 --output-on-failure --no-tests=error \
  --tests-regex "$(IFS='|' && echo "${chosen[*]}")" || status=1
"$build/bin/tandem" redteam --time-limit 5m || status=1
exit $status
