// The `tandem` command.
#pragma once

#include <string>
#include <vector>

namespace tandem::cli {

// Takes the words after the command's own name. Reports any failure, and returns the exit status.
int execute(std::vector<std::string> words);

}  // namespace tandem::cli
