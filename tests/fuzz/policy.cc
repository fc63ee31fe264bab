// The policy reader. What it accepts must compile, and load again as it is shown.
#include <string>

#include "policies/bad_input.h"
#include "policies/reader.h"
#include "policies/show.h"
#include "policies/warnings.h"
#include "tests/fuzz/fuzz.h"

void tandem::fuzz::try_input(std::span<const uint8_t> input) {
  std::string shown;
  try {
    const auto definition =
        policies::read_policy_text(std::string(input.begin(), input.end()), "input");
    compile(definition);
    warnings_about(definition);
    shown = show(definition);
  } catch (const policies::BadInput&) {
    return;
  }
  policies::read_policy_text(shown, "shown");
}
