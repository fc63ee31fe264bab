#include "ghumvee/config/options.h"

namespace tandem::config {

std::vector<Option> operation_options() { return {}; }

}  // namespace tandem::config
