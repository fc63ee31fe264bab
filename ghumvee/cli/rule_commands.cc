#include "ghumvee/cli/command.h"

namespace tandem::cli {

std::vector<Command> rule_commands() { return {}; }

}  // namespace tandem::cli
