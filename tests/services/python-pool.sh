# shellcheck shell=bash
# packages: python3
# A pool of Python's multiprocessing maps a function, with workers that are forked or executed.
for method in fork spawn; do
  script="import multiprocessing as m; print(sum(m.get_context('$method').Pool(2).map(abs, range(100))))"
  [[ $("${RUN[@]}" /usr/bin/python3 -c "$script") == 4950 ]]
done
