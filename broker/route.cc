#include "broker/route.h"

namespace tandem::broker {

bool can_defer(const Row& row) {
  return row.carried != Carried::No && row.carried != Carried::WriteAt &&
         row.carried != Carried::Socket && row.carried != Carried::Connect;
}

}  // namespace tandem::broker
