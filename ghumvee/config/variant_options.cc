#include "ghumvee/config/options.h"

namespace tandem::config {

std::vector<Option> variant_options() { return {}; }

}  // namespace tandem::config
