// One run of the program under the load, natively or with a config.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ghumvee/front/fit/request.h"
#include "ghumvee/front/trials/transcript.h"

namespace tandem::fit {

// All texts are printable ASCII.
struct Divergence {
  std::string summary;
  std::string program;
  std::string heap_error;  // Its kind, or empty.
  bool is_in_bytes = false;
};

struct Warning {
  std::string code;
  std::string text;
};

struct Trial {
  [[nodiscard]] bool has_passed() const { return failure.empty(); }
  // Of the native run. Traffic is the measure of work if there is some, and else the load is.
  [[nodiscard]] double throughput(const Trial& native) const;
  [[nodiscard]] bool has_traffic() const;

  std::string failure;  // Empty if the program has stood the load.
  std::optional<Divergence> divergence;
  std::vector<Warning> warnings;
  trials::Transcript::Lines errors;  // The program's, with tandem's report.
  trials::Transcript::Lines load_output;

  std::set<std::string> servers;  // The executables that have listened.
  std::string first_program;
  std::optional<int> own_status;  // If the program has ended by itself.
  double seconds = 0;
  uint64_t traffic_bytes = 0;
  size_t error_lines = 0;  // Without tandem's own.
};

Trial run_natively(const Request& request);
Trial run_with_config(const Request& request, const std::string& config, const Trial& native);

}  // namespace tandem::fit
