// Where tandem's own words end on the command line, and the program's begin.
#pragma once

#include <string>
#include <vector>

namespace tandem::config {

// Removes the program and its arguments from the words of `tandem run`, and returns them, so that
// no flag parser ever sees them. Throws policies::BadInput for a flag that `run` lacks.
std::vector<std::string> take_command(std::vector<std::string>& words);

}  // namespace tandem::config
