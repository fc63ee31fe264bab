// The config reader, which may only accept a file or name a mistake in it.
#include <string>

#include "ghumvee/formats/config/resolve.h"
#include "policies/bad_input.h"
#include "tests/fuzz/fuzz.h"

void tandem::fuzz::try_input(std::span<const uint8_t> input) {
  const UniqueFd file = file_with(input);
  try {
    const config::RunOptions run =
        config::resolve({.config_file = "/proc/self/fd/" + std::to_string(file.get())});
    require(run.replicas >= 1 && run.replicas <= 8 && !run.command.empty(), "a config can run");
    require(run.disabled_guards == 0, "a config cannot switch off a guard");
  } catch (const policies::BadInput& error) {
    require(std::string_view(error.what()).find_first_of("\n\r\x1b") == std::string_view::npos,
            "an error is one plain line");
  }
}
