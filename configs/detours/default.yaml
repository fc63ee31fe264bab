# The detours that every run has. This file is built into tandem, and a config's `detours` add to it.

# OpenSSL 3.
- {symbol: RAND_bytes_ex, replacement: random-bytes, buffer_arg: 1, length_arg: 2, length_type: size_t}
- {symbol: RAND_priv_bytes_ex, replacement: random-bytes, buffer_arg: 1, length_arg: 2, length_type: size_t}

# OpenSSL 1.1, and the older interface of OpenSSL 3.
- {symbol: RAND_bytes, replacement: random-bytes}
- {symbol: RAND_priv_bytes, replacement: random-bytes}
- {symbol: RAND_pseudo_bytes, replacement: random-bytes}

# glibc and gnulib.
- {symbol: mkstemp, replacement: temp-name}

# jemalloc, as a shared library.
- {symbol: mallctl, replacement: self-seeds}

# HAProxy hashes addresses into the seed that it passes to this.
- {symbol: ha_random_seed, replacement: random-input, length_type: size_t}

# MariaDB and MySQL add an address to the first seed of each connection.
- {symbol: my_rnd_init, replacement: narrow-argument, argument: 1}

# The hash seed of Lua 5.2 to 5.4. The patterns are for copies without symbols, as gcc compiles them:
# the length of the addresses, and then the time as the second seed.
- {symbol: lua_newstate, replacement: hashed-addresses}
- {code: be 18 00 00 00 89 c2 89 44 24 1c 48 8d 05, replacement: hashed-addresses}
- {code: be 20 00 00 00 89 c2 89 44 24 1c 48 8d 05, replacement: hashed-addresses}

# Lua 5.4 seeds math.random with the time, 0xff and the address of its state, and drops 16 draws.
- code: '?? 89 ?? 41 ?? 10 00 00 00 31 d2 ?? 89 ?? ?? 89 ?? ?? ff 00 00 00'
  replacement: narrow-move
