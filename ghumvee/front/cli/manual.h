// What packages need, made from the table of commands.
#pragma once

#include <map>
#include <string>

#include "ghumvee/front/cli/command.h"

namespace tandem::cli {

// In roff, by name: "tandem", and "tandem-run" and the like for each command.
std::map<std::string, std::string> man_pages(const Command& tandem);

std::string bash_completion(const Command& tandem);

}  // namespace tandem::cli
