// The program that a scenario attacks: how it is started, and where it is reached.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "policies/yaml.h"

namespace tandem::redteam {

// It has no host: the harness talks only to what it has started itself.
struct Endpoint {
  enum class Kind : uint8_t { Tcp, Udp, Unix };

  Kind kind = Kind::Tcp;
  uint16_t port = 0;   // Zero until a free one is chosen.
  std::string path{};  // A relative one starts at the scratch folder.
};

struct Target {
  // The same target for one run, with its port chosen, the placeholders filled in and the files
  // written to `scratch`. Throws Error.
  [[nodiscard]] Target prepared_in(const std::filesystem::path& scratch) const;

  std::vector<std::string> command;
  std::vector<std::string> options;  // Of `tandem run`.
  std::optional<Endpoint> endpoint;  // Without one, it is reached by its standard input.
  std::map<std::string, std::string> files;
  std::filesystem::path home;  // The folder of the scenario's file.
};

// A program whose name has no slash is one of `fixtures`, or in PATH. Throws policies::BadInput.
Target read_target(const policies::yaml::Node& scenario, const std::string& fixtures);

}  // namespace tandem::redteam
