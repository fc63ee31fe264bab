#include "ghumvee/front/cli/policy_tools.h"

#include <fmt/core.h>

#include "policies/explain.h"
#include "policies/learn.h"
#include "policies/presets.h"
#include "policies/reader.h"
#include "policies/show.h"

namespace tandem::cli {
namespace {

using policies::read_policy;

policies::Policy base_policy(const LearnRequest& request, const policies::Profile& profile) {
  if (request.extends) return compile(read_policy(*request.extends));
  constexpr std::string_view kRemedy = "name a policy to build on with --extends";
  if (profile.policy.empty()) {
    throw policies::BadInput({request.events_file}, fmt::format("no start event; {}", kRemedy));
  }
  try {
    return compile(read_policy(profile.policy));
  } catch (const policies::BadInput& error) {
    throw policies::BadInput(profile.start, fmt::format("the run's policy does not load ({}); {}",
                                                        error.what(), kRemedy));
  }
}

}  // namespace

std::string list_presets() {
  std::string text;
  for (const std::string_view name : policies::preset_names()) {
    text += fmt::format("{:<14}{}\n", name, read_policy(std::string(name)).description);
  }
  return text;
}

std::string show_policy(const std::string& policy) { return show(read_policy(policy)); }

std::string check_policy(const std::string& policy) {
  return fmt::format("{}: ok; {}\n", policies::printable(policy),
                     summarise(compile(read_policy(policy))));
}

std::string explain_call(const std::string& policy, const std::string& call,
                         const std::string& operation) {
  return explain(read_policy(policy), call, operation);
}

std::string learn_policy(const LearnRequest& request) {
  policies::Heat heat;
  if (request.hot_share) heat.share = fraction(policies::yaml::scalar(*request.hot_share, "--hot"));
  const policies::Profile profile = policies::read_profile(request.events_file);
  const policies::Proposal proposal = learn(profile, base_policy(request, profile), heat);
  for (const std::string& warning : proposal.warnings) {
    fmt::print(stderr, "tandem: warning: {}\n", warning);
  }
  return proposal.yaml;
}

}  // namespace tandem::cli
