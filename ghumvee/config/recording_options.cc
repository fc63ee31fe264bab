#include "ghumvee/config/options.h"

namespace tandem::config {

std::vector<Option> recording_options() { return {}; }

}  // namespace tandem::config
