#include "ghumvee/cli/command.h"

namespace tandem::cli {

std::vector<Command> operation_commands() { return {}; }

}  // namespace tandem::cli
