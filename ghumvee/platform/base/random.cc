#include "ghumvee/platform/base/random.h"

#include <sys/random.h>

#include "ghumvee/platform/base/error.h"

namespace tandem {

uint64_t random_word() {
  uint64_t word = 0;
  checked(getrandom(&word, sizeof word, 0), "draw random bytes");
  return word;
}

}  // namespace tandem
