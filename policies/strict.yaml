# A call that no rule matches is in lockstep, so this policy needs none. It is the only preset that
# rests on the process boundary alone, and the slowest.
version: 1
description: Every call in lockstep
rules: []
