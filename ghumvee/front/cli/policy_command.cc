#include <fmt/core.h>

#include "ghumvee/front/cli/command.h"
#include "ghumvee/front/cli/warn.h"
#include "policies/diff.h"
#include "policies/learn.h"
#include "policies/presets.h"
#include "policies/reader.h"
#include "policies/show.h"
#include "policies/warnings.h"

namespace tandem::cli {
namespace {

using policies::read_policy;

int list_presets(const Given& /*given*/) {
  std::string text;
  for (const std::string_view name : policies::preset_names()) {
    text += fmt::format("{:<14}{}\n", name, read_policy(std::string(name)).description);
  }
  return print(text);
}

int show_policy(const Given& given) { return print(show(read_policy(given.text("POLICY")))); }

int check_policy(const Given& given) {
  const std::string policy = given.text("POLICY");
  const policies::Definition definition = read_policy(policy);
  const std::string summary = summarise(compile(definition));
  warn(warnings_about(definition));
  return print(fmt::format("{}: ok; {}\n", policies::printable(policy), summary));
}

int diff_policies(const Given& given) {
  const policies::Policy before = compile(read_policy(given.text("A")));
  return print(diff(before, compile(read_policy(given.text("B")))));
}

int explain_call(const Given& given) {
  const policies::Definition policy = read_policy(given.text("POLICY"));
  return print(explain(policy, given.text("CALL"), given.text("OPERATION")));
}

policies::Policy base_policy(const Given& given, const policies::Profile& profile) {
  if (given.has("--extends")) return compile(read_policy(given.text("--extends")));
  constexpr std::string_view kRemedy = "name a policy to build on with --extends";
  if (profile.policy.empty()) {
    throw policies::BadInput({given.text("EVENTS")}, fmt::format("no start event; {}", kRemedy));
  }
  try {
    return compile(read_policy(profile.policy));
  } catch (const policies::BadInput& error) {
    throw policies::BadInput(profile.start, fmt::format("the run's policy does not load ({}); {}",
                                                        error.what(), kRemedy));
  }
}

int learn_policy(const Given& given) {
  std::optional<policies::Heat> heat;
  if (given.has("--hot"))
    heat.emplace().share = fraction(policies::yaml::scalar(given.text("--hot"), "--hot"));
  const policies::Profile profile = policies::read_profile(given.text("EVENTS"));
  const policies::Policy base = base_policy(given, profile);
  const policies::Proposal proposal = given.has("--allowlist")
                                          ? learn_allowlist(profile, base, heat)
                                          : learn(profile, base, heat.value_or(policies::Heat{}));
  warn(proposal.warnings);
  return print(proposal.yaml);
}

}  // namespace

Command policy_command() {
  using enum Parameter::Takes;
  const Parameter policy{"POLICY", "", "A preset or a file", Required};
  return {
      .name = "policy",
      .help = "Inspect, check, compare and learn policies",
      .subcommands = {
          {.name = "list", .help = "List the presets", .action = list_presets},
          {.name = "show",
           .help = "Print the resolved policy, as YAML that loads again",
           .parameters = {policy},
           .action = show_policy},
          {.name = "check",
           .help = "Report the first error in a policy, and warn of likely mistakes",
           .parameters = {policy},
           .action = check_policy},
          {.name = "diff",
           .help = "List what changes between two policies, first what becomes weaker",
           .parameters = {{"A", "", "The old policy: a preset or a file", Required},
                          {"B", "", "The new policy: a preset or a file", Required}},
           .action = diff_policies},
          {.name = "explain",
           .help = "Tell a call's route, its rule and its risk",
           .parameters = {policy,
                          {"CALL", "", "A system call", Required},
                          {"OPERATION", "", "Only this operation of it"}},
           .action = explain_call},
          {.name = "learn",
           .help = "Propose a policy from the events of a run",
           .parameters = {{"EVENTS", "", "What --events wrote", Required},
                          {"--allowlist", "",
                           "Deny what was never seen, and move hot calls only with --hot", Nothing},
                          {"--extends", "NAME|FILE", "The policy to build on (default: the run's)"},
                          {"--hot", "SHARE",
                           "The share of lockstep calls that makes a call hot (default: 0.5%)"}},
           .action = learn_policy},
      }};
}

}  // namespace tandem::cli
