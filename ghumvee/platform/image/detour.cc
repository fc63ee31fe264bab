#include "ghumvee/platform/image/detour.h"

namespace tandem::image {

std::vector<Detour> default_detours() {
  return {
      // OpenSSL 3.
      {.symbol = "RAND_bytes_ex", .buffer_arg = 1, .length_arg = 2, .length_is_size_t = true},
      {.symbol = "RAND_priv_bytes_ex", .buffer_arg = 1, .length_arg = 2, .length_is_size_t = true},
      // OpenSSL 1.1, and the older interface of OpenSSL 3.
      {.symbol = "RAND_bytes"},
      {.symbol = "RAND_priv_bytes"},
      {.symbol = "RAND_pseudo_bytes"},
      {.symbol = "mkstemp", .replacement = Replacement::TempName},
      {.symbol = "lua_newstate", .replacement = Replacement::HashedAddresses},
      {.symbol = "mallctl", .replacement = Replacement::SelfSeeds},
  };
}

}  // namespace tandem::image
