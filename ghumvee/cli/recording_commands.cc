#include "ghumvee/cli/command.h"

namespace tandem::cli {

std::vector<Command> recording_commands() { return {}; }

}  // namespace tandem::cli
